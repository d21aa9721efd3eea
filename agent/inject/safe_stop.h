/* Stopping a thread in order to borrow it, at a moment when it will not notice. */
#pragma once

#include "agent/os/threads.h"
#include "agent/os/trace.h"

struct stopped {
    pid_t tid;
    uint64_t since_ns; /* when it was asked to stop */
    /* As it was found, except that a wait which the stop has cut short will be issued again. */
    struct user_regs_struct registers;
};

/* Whether a blocked thread's system call goes on after a stop. A write may return short. */
bool inject_survives_stop(pid_t tid, const struct thread_block *block);

/* Only under tracer_run. False if the thread is gone, is not ours to trace, or is taken up with a
 * signal, with job control or with an uninterruptible sleep. */
bool inject_stop(pid_t tid, struct stopped *stopped);
