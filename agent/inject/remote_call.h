/* Calling functions in a stopped thread of another process.
 *
 * Every call returns into a signal frame that holds the thread's own state. We catch it on the way
 * and restore the thread with ptrace, which keeps the kernel's record of an interrupted sleep; a
 * called function must not spoil that record by sleeping with nanosleep. If we die at any point,
 * the thread finishes the call, runs the deferred ones and restores itself. */
#pragma once

#include "agent/inject/safe_stop.h"
#include "agent/libc/host_libc.h"

enum {
    REMOTE_MAX_DEFERRED = 8
};

/* Whether the thread could go on from here after a call. */
bool remote_can_resume(struct memory *memory, const struct stopped *stopped);

struct remote_thread {
    uint64_t mask; /* the signals that it blocks; remote_end leaves it with these */

    /* Private. */
    struct stopped found;
    long first_call; /* if it was found restarting one */
    struct cpu_bytes vectors;
    struct memory *memory;
    const struct host_libc *libc;
    struct return_path path;
    uint64_t framed_vectors; /* an address in the process */
    uint64_t stack;          /* free below this */
    /* Where a call returns to: the last of these. The first is the thread's own code. */
    struct cpu_state resumes[1 + REMOTE_MAX_DEFERRED];
    unsigned deferred;
    siginfo_t held; /* a RETURN_SIGNAL from elsewhere, to be delivered at the end */
    bool is_diverted, is_lost, lost_restart;
};

/* Changes nothing in the thread yet, and fails unless remote_can_resume.
 * `stack` is the top of the memory for the calls, or 0 for the thread's own stack. Whatever the
 * result, remote_end follows. */
bool remote_begin(struct remote_thread *thread, const struct stopped *stopped,
                  struct memory *memory, const struct host_libc *libc, uint64_t stack);

/* Copies bytes to the stack and returns their address, or 0. */
uint64_t remote_push(struct remote_thread *thread, const void *bytes, size_t size);

/* Runs with the thread's signals held back. False if the thread has ended or the call takes too
 * long; all later ones then fail too. `result` may be NULL. */
bool remote_call(struct remote_thread *thread, struct remote_call call, uint64_t *result);

/* After a call: one to be made at the end, whether or not we live to see it. Last first. */
bool remote_defer(struct remote_thread *thread, struct remote_call call);

/* Has the thread's errno put back at the end. */
bool remote_keep_errno(struct remote_thread *thread);

/* Puts the thread back and lets it go. False if it has ended or is left to restore itself. */
bool remote_end(struct remote_thread *thread);
