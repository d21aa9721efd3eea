/* The timed calls of a session: by entry function, and the slowest one by one. */
#pragma once

#include "agent/session/histogram.h"
#include "agent/session/session.h"
#include "agent/sink/latency/durations.h"
#include "agent/sink/latency/unfinished.h"
#include "collapse/base/table.h"

struct timings_row {
    const char *call; /* "pcall" or "resume" */
    const char *text; /* the function, after its service and what --by adds; printable */
    struct durations durations;
};

struct timings {
    struct table *rows; /* of struct timings_row */
    struct histogram microseconds;
    struct slow_list slowest;
    struct unfinished_report unfinished; /* complete when the session has run */
    uint64_t untimed, filtered;
    bool has_hooks;
    bool has_run_scripts; /* some sample was in a VM */
};

/* Adds the source that fills them. It ends the session after `most` calls, unless that is 0. The
 * timings outlast the session. */
struct timings *timings_add(struct session *session, uint64_t most);
void timings_free(struct timings *timings);
