#include "agent/sink/latency/durations.h"

enum {
    STEP_BITS = 4
};

_Static_assert(1 << STEP_BITS == DURATIONS_STEPS, "a bucket is told by a value's leading bits");

static unsigned bucket_of(uint64_t value)
{
    if (value < DURATIONS_STEPS)
        return (unsigned)value;
    unsigned shift = 63 - (unsigned)__builtin_clzll(value) - STEP_BITS;
    unsigned bucket = shift * DURATIONS_STEPS + (unsigned)(value >> shift);
    return bucket < DURATIONS_BUCKETS ? bucket : DURATIONS_BUCKETS - 1;
}

static uint64_t middle_of(unsigned bucket)
{
    if (bucket < DURATIONS_STEPS)
        return bucket;
    unsigned shift = bucket / DURATIONS_STEPS - 1;
    return ((uint64_t)(DURATIONS_STEPS + bucket % DURATIONS_STEPS) << shift) +
           (UINT64_C(1) << shift) / 2;
}

void durations_add(struct durations *durations, uint64_t nanoseconds)
{
    if (!durations->count++ || nanoseconds < durations->min)
        durations->min = nanoseconds;
    if (nanoseconds > durations->max)
        durations->max = nanoseconds;
    durations->sum += nanoseconds;
    durations->buckets[bucket_of(nanoseconds)]++;
}

uint64_t durations_percentile(const struct durations *durations, unsigned percent)
{
    uint64_t rank = (durations->count * percent + 99) / 100;
    if (rank >= durations->count)
        return durations->max;
    unsigned bucket = 0;
    for (uint64_t seen = durations->buckets[0]; seen < rank;)
        seen += durations->buckets[++bucket];
    uint64_t value = middle_of(bucket);
    return value < durations->min   ? durations->min
           : value > durations->max ? durations->max
                                    : value;
}
