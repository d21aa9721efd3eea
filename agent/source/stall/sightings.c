#include "agent/source/stall/sightings.h"

#include "collapse/base/alloc.h"
#include "collapse/base/buffer.h"
#include "collapse/base/table.h"

#include <stdlib.h>

enum {
    MAX_SEEN = 4096, /* an endless loop goes on finding new ones */
    MAX_KEPT = 128,  /* for each state */
};

void sightings_add(struct sightings *sightings, struct program *program,
                   const struct sample *sample, bool lines, enum stall_state state, uint64_t weight)
{
    if (!sample->depth)
        return;
    if (!sightings->frames) {
        sightings->frames = profile_new();
        sightings->stacks = table_new(sizeof weight);
    }
    struct buffer key = {0};
    uint32_t number = state;
    buffer_append(&key, &number, sizeof number);
    for (size_t i = sample->depth; i-- > 0;) {
        struct profile_frame named[PROGRAM_MAX_INLINED];
        for (size_t left = program_resolve(program, &sample->frames[i], lines, named); left--;) {
            sightings->has_script |=
                named[left].kind == PROFILE_LUA || named[left].kind == PROFILE_PERL;
            number = profile_intern(sightings->frames, &named[left]);
            buffer_append(&key, &number, sizeof number);
        }
    }
    number = table_count(sightings->stacks) < MAX_SEEN
                 ? table_add(sightings->stacks, key.bytes, key.size, NULL)
                 : table_find(sightings->stacks, key.bytes, key.size);
    if (number != TABLE_ABSENT)
        *(uint64_t *)table_value(sightings->stacks, number) += weight;
    sightings->weights[state] += weight;
    free(key.bytes);
}

static int by_time(const void *left_stack, const void *right_stack)
{
    const struct stall_stack *left = left_stack, *right = right_stack;
    return (left->time_ns < right->time_ns) - (left->time_ns > right->time_ns);
}

/* Returns how many it has kept. */
static size_t share(const struct sightings *sightings, enum stall_state seen,
                    enum stall_state state, uint64_t time_ns, struct stall_stack *stacks)
{
    size_t count = 0;
    for (uint32_t i = 0; sightings->weights[seen] && i < table_count(sightings->stacks); i++) {
        size_t size;
        const uint32_t *key = table_key(sightings->stacks, i, &size);
        uint64_t weight = *(uint64_t *)table_value(sightings->stacks, i);
        stacks[count] = (struct stall_stack){
            state, (uint64_t)((__uint128_t)time_ns * weight / sightings->weights[seen]), key + 1,
            size / sizeof *key - 1};
        count += *key == seen && stacks[count].time_ns;
    }
    qsort(stacks, count, sizeof *stacks, by_time);
    return count < MAX_KEPT ? count : MAX_KEPT;
}

/* The kernel shows no stack for a thread that waits for a CPU. It was preempted where it ran, or
 * else has just woken. */
void *sightings_share(const struct sightings *sightings, struct stall *stall)
{
    size_t seen = sightings->stacks ? table_count(sightings->stacks) : 0, count = 0;
    struct stall_stack *stacks = alloc_zeroed(STALL_STATES * seen + 1, sizeof *stacks);
    const uint64_t *time_ns = stall->in_state_ns;
    for (enum stall_state state = STALL_RUNNING; state <= STALL_BLOCKED; state++)
        count += share(sightings, state, state, time_ns[state], stacks + count);
    count += share(sightings, sightings->weights[STALL_RUNNING] ? STALL_RUNNING : STALL_BLOCKED,
                   STALL_READY, time_ns[STALL_READY], stacks + count);
    stall->stacks = stacks;
    stall->stack_count = count;
    return stacks;
}

void sightings_free(struct sightings *sightings)
{
    profile_free(sightings->frames);
    if (sightings->stacks)
        table_free(sightings->stacks);
}
