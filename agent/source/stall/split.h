/* Sharing a stall's time among running, blocked and waiting for a CPU.
 *
 * The time that it ran is known from the start. The wait for a CPU can only be read from outside,
 * and so only from the first look. What came before that is judged by the thread's counts of
 * switches, and is left open where they allow both. */
#pragma once

#include "collapse/model/stalls.h"

struct split_facts {
    uint64_t duration_ns, running_ns;
    bool may_have_blocked, may_have_been_preempted;

    /* Before the first look; or all of it, if there was none. */
    uint64_t head_ns, head_running_ns;
    bool was_blocked_at_first, was_seen_blocked;

    /* Since then. The last look comes after the end, so this has two bounds. */
    uint64_t least_ready_ns, most_ready_ns;
    bool may_be_ready_now; /* it goes on, and a wait for a CPU shows only once it is over */
};

void split_stall(const struct split_facts *facts, uint64_t in_state_ns[STALL_STATES]);
