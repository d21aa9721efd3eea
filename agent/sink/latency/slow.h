/* Single calls that are worth showing, and a list of the slowest of them. */
#pragma once

#include "agent/sink/latency/recent.h"

enum {
    SLOW_LISTED = 5,
    SLOW_WAIT_DEPTH = 8,
};

struct timings_row;

/* The time for which a piece of work has held a thread. */
struct slow_split {
    uint64_t running_ns, blocked_ns;
    uint64_t ready_ns;   /* off the CPU in resumes that never blocked */
    uint64_t unended_ns; /* in a resume that has not returned */
    uint64_t yields;
};

/* Where a coroutine has waited: script frames, leaf first. */
struct slow_wait {
    uint64_t ns;
    uint32_t depth;
    const char *stack[SLOW_WAIT_DEPTH];
};

struct slow_call {
    struct timings_row *row;
    struct call call; /* of one that has not ended: as if it had, when it was last seen */
    uint32_t pid;
    bool is_asleep; /* its thread, when it was last seen without having ended */
    struct finding finding;
    const char *stack[RECENT_DEPTH]; /* the finding's frames */

    /* Of a piece of work. */
    struct slow_split split;
    struct slow_wait wait; /* the longest whose stack is known */
};

struct slow_list {
    struct slow_call calls[SLOW_LISTED]; /* slowest first */
    size_t count;
    bool may_overlap; /* as pieces of work do, without one being inside the other */
};

/* Makes room for the call. NULL if it is too short, or is little more than one inside it that is
 * listed already. */
struct slow_call *slow_place(struct slow_list *list, const struct call *call);
