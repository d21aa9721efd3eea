/* Stopping a thread in order to make it call functions, at a moment when it will not notice. */
#pragma once

#include "agent/os/trace.h"

struct stopped {
    pid_t tid;
    uint64_t since_ns; /* when it was asked to stop */
    /* As it was found, except that a wait which the stop has cut short will be issued again. */
    struct cpu_state state;
    bool was_waiting; /* the stop has interrupted a system call */
    long named_call;  /* what its callers say that a restart_syscall goes on with; or 0 */
};

/* Whether a blocked thread's system call goes on after a stop. A write may return short. */
bool safe_stop_spares_call(pid_t tid, long call, const uint64_t *arguments);

/* Only under trace_in_helper. False if the thread is gone, is not ours to trace, or is taken up
 * with a signal, with job control or with an uninterruptible sleep. */
bool safe_stop(pid_t tid, struct stopped *stopped);
