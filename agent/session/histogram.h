/* Durations counted in buckets of powers of two. A zeroed histogram is empty. */
#pragma once

#include <stdint.h>

enum {
    HISTOGRAM_BUCKETS = 65
};

struct histogram {
    uint64_t count, sum, min, max;
    uint64_t buckets[HISTOGRAM_BUCKETS];
};

/* Bucket 0 holds 0, and bucket N holds 2^(N-1) to 2^N - 1. */
unsigned histogram_bucket(uint64_t value);

/* Counts `value` so many times. */
void histogram_add(struct histogram *histogram, uint64_t value, uint64_t times);

/* A `min/avg/max: A/B/C` line, then a row with a bar for each bucket from the first used to the
 * last, under a heading that names `unit`. Empty if nothing was counted. The caller frees it. */
char *histogram_text(const struct histogram *histogram, const char *unit);
