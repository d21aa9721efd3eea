#include "preload/host/limits.h"

#include "preload/signal/emit.h"
#include "preload/signal/process.h"
#include "preload/signal/signals.h"
#include "preload/wire/clock.h"

#include <errno.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE (3 * SECOND)
#define AMPLE_ADDRESS_SPACE (1u << 30)
#define REST (5 * MILLISECOND)

static _Atomic uint64_t waits_until_ns; /* 0 until the agent has been asked */

static int do_nothing(void *argument)
{
    return argument != NULL;
}

/* A thread also fails with EAGAIN for want of address space. */
static bool is_at_limit(void)
{
    uint64_t mask = signals_mask(SIG_SETMASK, ~UINT64_C(0));
    _Alignas(16) char stack[512];
    long child = clone(do_nothing, stack + sizeof stack, CLONE_VM | CLONE_VFORK, NULL);
    bool is_refused = child < 0 && errno == EAGAIN;
    if (child > 0)
        syscall(SYS_wait4, child, NULL, __WALL, NULL);
    signals_mask(SIG_SETMASK, mask);
    return is_refused;
}

/* A sandbox sets a limit that it is not meant to get past. */
static bool could_help(const struct region *region)
{
    struct rlimit limit;
    return region->spare_tasks && getrlimit(RLIMIT_NPROC, &limit) == 0 && limit.rlim_cur > 1 &&
           is_at_limit();
}

static void ask_to_leave(struct region *region)
{
    emit_warning("the program has reached its limit on processes and threads, so the profile ends "
                 "here to make room; raise `ulimit -u` or the cgroup's pids.max");
    waits_until_ns = clock_now() + PATIENCE;
    region->is_crowded = 1;
    process_wake_agent(region);
}

bool limits_free_tasks(void)
{
    int saved_errno = errno;
    struct region *region = process_region();
    if (region && !waits_until_ns && !process.attached && !process.is_confined &&
        could_help(region))
        ask_to_leave(region);
    bool is_worth_it = waits_until_ns && !process.is_confined && clock_now() < waits_until_ns;
    struct timespec rest = clock_timespec(REST);
    if (is_worth_it)
        syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &rest, NULL);
    errno = saved_errno;
    return is_worth_it;
}

void limits_prepare_task(void)
{
    int saved_errno = errno;
    struct rlimit limit;
    if (process_region() && !process.attached && !process.is_confined &&
        getrlimit(RLIMIT_NPROC, &limit) == 0 && limit.rlim_cur < REGION_AMPLE_TASKS)
        while (is_at_limit() && limits_free_tasks())
            continue;
    errno = saved_errno;
}

void limits_check_address_space(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur < AMPLE_ADDRESS_SPACE)
        emit_warning("profiling takes about 20 MiB of the program's `ulimit -v`, and 0.7 MiB for "
                     "each thread; raise that if the program runs out of memory");
}
