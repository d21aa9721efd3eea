/* Points in time, in bounded room: the longer it gets, the further apart they are. */
#pragma once

#include "collapse/model/heap_sizes.h"

enum {
    TRACK_MOST_POINTS = 128 /* docs/memory.md states this */
};

/* Zeroed, it is empty. Release it with free(track.points). */
struct track {
    struct heap_point *points;
    size_t count, capacity;
    uint64_t step_ms; /* between points, but for the last two */
};

/* The first point and the latest are always there. One that is older than that is ignored. */
void track_add(struct track *track, struct heap_point point);

/* A time on the clock of samples, as a point has it. */
uint64_t track_time(uint64_t time_ns);

/* Gives the profile a series with up to `most` of each track's points, evenly chosen. The other
 * members of `series` must be set, and `sizes` not be empty. */
void track_fill(struct profile *profile, struct heap_series series, const struct track *sizes,
                const struct track *collections, size_t most);
