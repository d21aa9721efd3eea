/* Taking the stack of a running thread, which has to be stopped for a moment.
 *
 * A helper (see trace.h) seizes it for one stop. Between stops it is not traced: its signals take
 * their usual way, and a debugger may attach. */
#pragma once

#include "agent/observe/process.h"
#include "agent/os/threads.h"
#include "agent/os/trace.h"

enum stop_outcome {
    STOP_DONE,
    STOP_GONE,
    STOP_REFUSED,
    /* It has not stopped in time, or an earlier one has yet to. */
    STOP_LATE,
};

/* Where luasamp has to trace without a helper: waits up to so long for a thread that was late, and
 * lets it go. Returns true if there is none now. */
bool stop_release_late(uint64_t timeout_ns);

struct stop_report {
    uint64_t pause_ns; /* from the request to the release, less any wait for a CPU to stop on */
    bool was_queued;   /* it was not on a CPU when asked */
    long call;         /* the system call that it was returning from, or -1 */
};

/* Stops the thread for process_walk, and lets it run on. A system call that the stop has cut short
 * is issued again. `cpu` is where the thread runs. */
enum stop_outcome stop_and_walk(struct process *process, struct thread *thread, uint32_t cpu,
                                struct sample *sample, struct stop_report *report,
                                struct error *error);
