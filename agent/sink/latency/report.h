/* The report of `luasamp latency`: timed calls by entry function, and the slowest one by one. */
#pragma once

#include "agent/session/histogram.h"
#include "agent/sink/latency/rows.h"
#include "agent/sink/latency/unfinished.h"

#include <stdio.h>

struct timings {
    struct rows rows;
    struct histogram microseconds;
    struct slow_list slowest;
    struct unfinished_report unfinished; /* complete when the session has run */
    uint64_t untimed, filtered;
    uint64_t broken; /* pieces of work of which a record may have been lost */
    bool are_pieces; /* of work, and not single calls */
    bool has_hooks;
    bool lacks_hooks;     /* for a reason that has been told */
    bool has_run_scripts; /* some sample was in a VM */
};

/* Of timings that have calls, ended or not. `lost` is how many records never reached them. */
void latency_print(const struct timings *timings, const struct options *options, uint64_t lost,
                   FILE *out);
