/* Durations in nanoseconds, counted in fixed memory. A zeroed set is empty. */
#pragma once

#include <stdint.h>

enum {
    DURATIONS_STEPS = 16, /* buckets from one power of two to the next */
    DURATIONS_BUCKETS = 44 * DURATIONS_STEPS,
};

struct durations {
    uint64_t count, sum, min, max;
    uint64_t buckets[DURATIONS_BUCKETS];
};

void durations_add(struct durations *durations, uint64_t nanoseconds);

/* The least duration that so many percent do not exceed, to within 1 part in 32. */
uint64_t durations_percentile(const struct durations *durations, unsigned percent);
