/* Single calls that are worth showing, and a list of the slowest of them. */
#pragma once

#include "agent/sink/latency/recent.h"

enum {
    SLOW_LISTED = 5
};

struct timings_row;

struct slow_call {
    const struct timings_row *row;
    struct call call; /* of one that has not ended: as if it had, when it was last seen */
    uint32_t pid;
    bool is_asleep; /* its thread, when it was last seen without having ended */
    struct finding finding;
    const char *stack[RECENT_DEPTH]; /* the finding's frames */
};

struct slow_list {
    struct slow_call calls[SLOW_LISTED]; /* slowest first */
    size_t count;
};

/* Makes room for the call. NULL if it is too short, or is little more than one inside it that is
 * listed already. */
struct slow_call *slow_place(struct slow_list *list, const struct call *call);
