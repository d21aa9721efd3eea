/* The size of each service's or process's Lua heaps, over one period. */
#pragma once

#include "agent/sink/memory/heaps.h"

struct sizes {
    struct table *owners; /* name -> struct owner; NULL before the first point */
    bool by_handle;       /* services of one name stay apart */
    uint64_t round;
};

/* Adds a point to each series. `are_over` is for heaps_count. */
void sizes_note(struct sizes *sizes, struct heaps *heaps, bool are_over);

/* Gives the profile the series of the largest. */
void sizes_fill(const struct sizes *sizes, struct profile *profile);

void sizes_clear(struct sizes *sizes);
