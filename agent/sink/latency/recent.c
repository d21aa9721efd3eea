#include "agent/sink/latency/recent.h"

#include "collapse/base/alloc.h"
#include "collapse/base/table.h"

#include <stdlib.h>
#include <string.h>

enum {
    CAPACITY = 16384
};

struct sighting {
    uint64_t program; /* its serial */
    uint64_t time_ns, weight;
    uint32_t tid, depth;
    struct frame frames[RECENT_DEPTH];
};

struct recent {
    uint64_t count; /* ever added */
    struct sighting sightings[CAPACITY];
};

struct recent *recent_new(void)
{
    return alloc_zeroed(1, sizeof(struct recent));
}

void recent_add(struct recent *recent, const struct program *program, const struct sample *sample)
{
    struct sighting *sighting = &recent->sightings[recent->count++ % CAPACITY];
    *sighting = (struct sighting){.program = program->serial,
                                  .time_ns = sample->time_ns,
                                  .weight = sample->weight,
                                  .tid = sample->tid};
    for (uint32_t i = 0; i < sample->depth && sighting->depth < RECENT_DEPTH; i++)
        if (sample->frames[i].kind == FRAME_NAMED)
            sighting->frames[sighting->depth++] = sample->frames[i];
}

struct finding recent_find(const struct recent *recent, const struct program *program,
                           const struct call *call)
{
    uint64_t start_ns = call->time_ns - call->duration_ns, serial = program->serial;
    struct finding finding = {0};
    struct table *leaves = table_new(sizeof(uint64_t));
    for (uint64_t i = recent->count; i-- > 0 && recent->count - i <= CAPACITY;) {
        const struct sighting *sighting = &recent->sightings[i % CAPACITY];
        if (sighting->program != serial || sighting->tid != call->tid ||
            sighting->time_ns > call->time_ns)
            continue;
        if (sighting->time_ns < start_ns)
            break;
        finding.weight += sighting->weight;
        if (!sighting->depth)
            continue;
        uint64_t *weight =
            table_value(leaves, table_add(leaves, sighting->frames, sizeof(struct frame), NULL));
        *weight += sighting->weight;
        if (*weight > finding.leaf_weight) {
            finding.leaf_weight = *weight;
            finding.depth = sighting->depth;
            memcpy(finding.frames, sighting->frames, sizeof finding.frames);
        }
    }
    table_free(leaves);
    return finding;
}
