/* Which of a VM's blocks its collector has judged, from glimpses of the collector's fields.
 *
 * A block is judged once a collection whose atomic step came after it has finished sweeping. If it
 * is still there, it was in use at that step. Collections between two glimpses can only be missed,
 * which leaves a block unjudged for longer. */
#pragma once

#include "preload/wire/heap.h"

/* Zeroed at first. Times are on the clock of samples. */
struct collections {
    uint64_t judged_ns;    /* blocks up to this time are judged */
    uint64_t proven_ns;    /* the same, by a collection that has looked at the whole heap */
    uint64_t completed_ns; /* when the last of those was seen to be over, if that was soon */

    struct gc_status last;
    uint64_t last_ns; /* 0 before the first glimpse */

    /* Private. What the sweep in progress will settle. */
    uint64_t judging_ns, proving_ns;
};

/* A glimpse that is older than the last is ignored. */
void collections_see(struct collections *collections, const struct gc_layout *layout,
                     struct gc_status status, uint64_t time_ns);
