#include "agent/source/stall/unnamed.h"

#include "agent/observe/stack.h"
#include "collapse/base/buffer.h"

#include <stdlib.h>

enum {
    MAX_SIZE = 64 << 10
};

struct unnamed {
    uint64_t program;
    uint32_t serial;
    struct buffer samples;
    bool runs_script;
    bool is_idle;
};

static void release(void *value)
{
    free(((struct unnamed *)value)->samples.bytes);
}

void unnamed_init(struct id_map *threads)
{
    *threads = (struct id_map){.release = release};
}

uint32_t unnamed_would_drop(const struct id_map *threads, const struct sample *sample)
{
    const struct unnamed *unnamed = id_map_find(threads, sample->tid);
    return unnamed && (unnamed->program != sample->record.program ||
                       unnamed->serial != sample->entry || unnamed->samples.size > MAX_SIZE)
               ? unnamed->serial
               : 0;
}

void unnamed_add(struct id_map *threads, const struct sample *sample)
{
    struct unnamed *unnamed = id_map_find(threads, sample->tid);
    if (!unnamed)
        unnamed = id_map_add(threads, sample->tid, sizeof *unnamed);
    if (unnamed_would_drop(threads, sample))
        unnamed->samples.size = 0;
    unnamed->program = sample->record.program;
    unnamed->serial = sample->entry;
    unnamed->runs_script |= sample->activity != ACTIVITY_OUTSIDE;
    unnamed->is_idle = false;
    buffer_append(&unnamed->samples, sample, stack_size(sample));
}

void unnamed_give(struct id_map *threads, struct suspect *suspect, struct program *program,
                  const struct settings *settings)
{
    struct unnamed *unnamed = id_map_find(threads, (uint64_t)suspect->thread->tid);
    if (!unnamed || unnamed->program != suspect->program)
        return;
    suspect->runs_script |= unnamed->runs_script;
    if (unnamed->serial != suspect->serial)
        return;
    for (size_t at = 0; at < unnamed->samples.size;) {
        const struct sample *sample = (const void *)(unnamed->samples.bytes + at);
        suspect_add_sample(suspect, program, sample, settings);
        at += stack_size(sample);
    }
    unnamed->samples.size = 0;
}

bool unnamed_is_in(const struct id_map *threads, const struct suspect *suspect)
{
    const struct unnamed *unnamed = id_map_find(threads, (uint64_t)suspect->thread->tid);
    return unnamed && unnamed->serial == suspect->serial;
}

static bool has_rested(struct id_item *item, void *context)
{
    (void)context;
    struct unnamed *unnamed = item->value;
    bool was_idle = unnamed->is_idle;
    unnamed->is_idle = true;
    return was_idle;
}

void unnamed_sweep(struct id_map *threads)
{
    id_map_remove_if(threads, has_rested, NULL);
}
