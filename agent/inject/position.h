/* Where a stopped thread is, and what it may be made to do there. */
#pragma once

#include "agent/inject/host.h"
#include "agent/inject/safe_stop.h"

enum position {
    /* Starting, ending, in our library, or in a signal handler, whose return resets the mask. */
    POSITION_UNSETTLED,
    POSITION_ANY,
    POSITION_MAY_ALLOCATE,
};

/* Where a stopped thread is, as far as its stack can be walked. */
enum position position_of(const struct inject_host *host, const struct stopped *stopped);

/* As safe_stop, and also fills in `named_call`. */
bool position_stop(const struct inject_host *host, pid_t tid, struct stopped *stopped);

/* Later ones say more. */
enum verdict {
    SAFE,
    UNREACHED,
    JOB_STOPPED,
    IN_LIBC,
    IN_ALLOCATOR,
    UNKNOWN_STACK,
    SMALL_STACK,
    LOADER_BUSY,
};

/* Whether it is at a safe point; and at one for bare system calls. */
enum verdict position_judge(const struct inject_host *host, const struct stopped *stopped);
enum verdict position_judge_for_system_calls(const struct inject_host *host,
                                             const struct stopped *stopped);

/* Whether a thread in that system call holds none of libc's locks, and would go on after a stop. */
bool position_is_idle_wait(const struct inject_host *host, pid_t tid, long call,
                           const uint64_t *arguments, uint64_t ip);

/* Then no position is safe. */
bool position_loader_is_locked(const struct inject_host *host);
