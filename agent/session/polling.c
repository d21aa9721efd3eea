#include "agent/session/polling.h"

#include "agent/os/seccomp.h"
#include "collapse/model/weight.h"
#include "preload/wire/clock.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SHORTEST_SLICE (100 * MICROSECOND)
#define MUCH_LATENESS MILLISECOND

enum {
    ENOUGH_POLLS = 100
};

void polling_ask_for_short_slices(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice_ns, deadline_ns, period_ns;
    } attributes = {0};
    if (!seccomp_allows(SYS_sched_setattr) ||
        syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
        attributes.policy != SCHED_OTHER)
        return;
    attributes.slice_ns = SHORTEST_SLICE;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

void polling_remark_lateness(struct session *session, uint64_t polls, uint64_t lateness_ns,
                             const char *what)
{
    uint64_t mean_ns = lateness_ns / (polls + 1);
    if (polls >= ENOUGH_POLLS && mean_ns >= MUCH_LATENESS)
        session_remark(session,
                       "polls came %s late on average: on a machine so busy the shares of %s "
                       "of a few milliseconds are rough",
                       weight_rounded(session->profiles[0], mean_ns / MICROSECOND).text, what);
}
