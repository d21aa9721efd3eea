/* Stopping one thread of another process with ptrace, and letting it go unharmed.
 *
 * Hold a thread only briefly. While it is seized, each signal stops it until we pass that on, and
 * even an ignored signal cuts its waits short. If we die, the kernel lets it go.
 *
 * Threads are stopped only by a short-lived helper process, in a process group of its own. So a
 * signal that stops or kills luasamp never catches one in our hands, and one that never stopped for
 * us is let go when the helper ends. */
#pragma once

#include "agent/arch/cpu.h"
#include "collapse/base/error.h"

/* Runs `work` in a helper that shares our memory and descriptors, with every signal blocked, and
 * waits for it. False if it could not be started, or did not run to its end. Within a helper it
 * only calls `work`. */
bool trace_in_helper(void (*work)(void *context), void *context);

/* Attaches without stopping the thread.
 * On failure errno is ESRCH if the thread has ended, and `error`, unless NULL, gives cause and fix.
 *
 * Hold no other thread of that process but its first. An exec there waits until we have seen those
 * end, and this call waits for the exec. */
bool trace_seize(pid_t tid, unsigned options, struct error *error);

/* Asks it to stop. It does so when it next runs, and not during an uninterruptible sleep. */
bool trace_interrupt(pid_t tid);

enum trace_event {
    TRACE_PENDING,     /* it has not stopped yet, and cannot be detached before it has */
    TRACE_GONE,        /* it has ended; the status of a child of ours is left to be collected */
    TRACE_INTERRUPTED, /* by trace_interrupt */
    TRACE_JOB_STOP,    /* its process is stopped, as by SIGSTOP, and stays so after a detach */
    TRACE_SIGNAL,      /* a signal is about to be delivered: pass it on */
    TRACE_SYSTEM_CALL, /* entering or leaving one, after PTRACE_SYSCALL */
};

struct trace_stop {
    enum trace_event event;
    int signal; /* with TRACE_SIGNAL; else 0 */
};

/* Waits for the thread to stop, for at most so long; with 0 it only looks. */
struct trace_stop trace_wait(pid_t tid, uint64_t timeout_ns);

/* The rest need a stopped thread. */

/* A stop makes epoll_wait and a few other calls fail with EINTR. If that has happened, changes
 * `state` so that the kernel issues the call again, with its full timeout, unless a signal
 * handler runs first; and returns true. The caller sets it. */
bool trace_undo_interruption(struct cpu_state *state);

/* Whether the stop has ended a wait for good. An io_uring_enter that has submitted something
 * returns that count, whatever becomes of its wait, so its callers have to wait again in any case.
 */
bool trace_has_ended_wait(const struct cpu_state *state);

/* What to tell the user, if trace_undo_interruption has met what it could not undo; else NULL. */
const char *trace_disturbance(void);

/* Lets it go, delivering `signal` unless that is 0. */
bool trace_detach(pid_t tid, int signal);
