#include "agent/source/stall/split.h"

static uint64_t lesser(uint64_t one, uint64_t other)
{
    return one < other ? one : other;
}

/* A thread is preempted as it runs, so its wait in the head is likely in the same proportion. */
static uint64_t ready_in_head(const struct split_facts *facts, uint64_t running_ns,
                              uint64_t seen_ready_ns)
{
    uint64_t head_ns = lesser(facts->head_running_ns, running_ns), rest_ns = running_ns - head_ns;
    if (!head_ns || !facts->may_have_been_preempted)
        return 0;
    return (uint64_t)((double)seen_ready_ns * (double)head_ns /
                      (double)(rest_ns > head_ns ? rest_ns : head_ns));
}

void split_stall(const struct split_facts *facts, uint64_t in_state_ns[STALL_STATES])
{
    uint64_t running_ns = lesser(facts->running_ns, facts->duration_ns);
    uint64_t off_ns = facts->duration_ns - running_ns;
    in_state_ns[STALL_RUNNING] = running_ns;
    in_state_ns[STALL_BLOCKED] = 0;
    in_state_ns[STALL_READY] = off_ns;
    if (!facts->may_have_blocked)
        return;
    uint64_t ready_ns =
        lesser(off_ns, facts->was_seen_blocked ? facts->least_ready_ns : facts->most_ready_ns);
    uint64_t open_ns =
        lesser(off_ns - ready_ns, facts->head_ns - lesser(facts->head_ns, facts->head_running_ns));
    uint64_t earlier_ready_ns = lesser(open_ns, ready_in_head(facts, running_ns, ready_ns));
    ready_ns += earlier_ready_ns;
    open_ns -= earlier_ready_ns;
    if (facts->was_blocked_at_first || !facts->may_have_been_preempted)
        open_ns = 0;
    if (facts->may_be_ready_now && !facts->was_seen_blocked)
        open_ns = off_ns - ready_ns;
    in_state_ns[STALL_READY] = ready_ns;
    in_state_ns[STALL_BLOCKED] = off_ns - ready_ns - open_ns;
}
