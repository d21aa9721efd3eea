#include "agent/inject/adopt.h"

#include "agent/inject/port.h"
#include "agent/inject/position.h"
#include "agent/inject/remote_call.h"
#include "agent/os/proc.h"
#include "collapse/base/table.h"
#include "preload/wire/clock.h"

#include <unistd.h>

#define BLOCKED_SLICE (100 * MILLISECOND)
#define WATCH_TIME (10 * MILLISECOND)
#define WATCH_REST (500 * MICROSECOND)

enum {
    TRIES = 4, /* in a row, for a thread that is running */
    EAGER_MISSES = 100,
};

struct job {
    const struct inject_host *host;
    struct threads *threads;
    struct attach_port port;
    bool needs_signal;
    bool is_out_of_time, is_eager;
    bool has_lost_stack; /* a thread may still be running on the library's */
};

/* Whether a thread that has been seen to run goes on doing so without a sleep. */
static bool is_computing(struct thread *thread)
{
    struct proc_status before, after;
    struct thread_times first, now;
    if (!proc_status(thread->tid, &before) || !thread_times(thread, &first))
        return false;
    uint64_t deadline = clock_now() + WATCH_TIME;
    do
        usleep(WATCH_REST / MICROSECOND);
    while (thread_times(thread, &now) && now.running_ns < first.running_ns + WATCH_REST &&
           clock_now() < deadline);
    return now.running_ns >= first.running_ns + WATCH_REST && proc_status(thread->tid, &after) &&
           after.state == 'R' && after.sleeps == before.sleeps;
}

static bool may_stop(struct thread *thread, char state)
{
    struct adoption *adoption = thread->data;
    struct thread_block block;
    if (state == 'R')
        return !adoption->is_delicate || is_computing(thread);
    if (state != 'S' || !thread_block(thread, &block) || block.call < 0)
        return false;
    bool survives = safe_stop_spares_call(thread->tid, block.call, block.arguments);
    adoption->is_delicate |= !survives;
    /* Each stop may start a timeout again, so a thread that has cost one is left until it runs. */
    return survives && !adoption->was_woken;
}

static bool call_library(struct job *job, struct remote_thread *thread, enum position position)
{
    struct attach_request request = {.mask = thread->mask,
                                     .is_safe_point = position == POSITION_MAY_ALLOCATE};
    uint64_t address = remote_push(thread, &request, sizeof request), result;
    if (!address || thread->mask & job->host->libc.internal_signal)
        return false;
    struct remote_call call = {job->port.entry, {ATTACH_ADOPT, address}};
    job->has_lost_stack = !remote_call(thread, call, &result);
    if (job->has_lost_stack || (enum attach_result)result != ATTACH_DONE ||
        !memory_read_now(job->host->process->memory, address, &request, sizeof request))
        return false;
    thread->mask = request.mask;
    return true;
}

static bool adopt(struct job *job, pid_t tid, struct adoption *adoption)
{
    static struct remote_thread thread;
    const struct inject_host *host = job->host;
    struct stopped stopped;
    if (!position_stop(host, tid, &stopped))
        return false;
    adoption->was_woken |= stopped.was_waiting;
    enum position position = inject_host_is_current(host) && port_is_ours(host)
                                 ? position_of(host, &stopped)
                                 : POSITION_UNSETTLED;
    if (position == POSITION_UNSETTLED) {
        trace_detach(tid, 0);
        return false;
    }
    bool is_done =
        remote_begin(&thread, &stopped, host->process->memory, &host->libc, job->port.stack) &&
        call_library(job, &thread, position);
    remote_end(&thread);
    return is_done;
}

static void try_thread(struct job *job, struct thread *thread, bool wants_running)
{
    struct adoption *adoption = thread->data;
    struct thread_state state;
    if (adoption->is_done && !job->needs_signal)
        return;
    for (unsigned i = 0; i < TRIES && !job->has_lost_stack && thread_state(thread, &state); i++) {
        bool is_running = state.state == 'R';
        if ((i == 0 && is_running != wants_running) || (adoption->is_done && !is_running))
            return;
        bool is_stoppable = may_stop(thread, state.state);
        if (is_stoppable && adopt(job, thread->tid, adoption)) {
            adoption->is_done = true;
            job->needs_signal = false;
            return;
        }
        if (is_running && i == 0)
            job->is_eager |= ++adoption->misses < EAGER_MISSES;
        if (!is_stoppable)
            return;
        usleep(WATCH_REST / MICROSECOND);
    }
}

/* Running threads come first, and whatever the time: their samples are being lost. */
static void work(void *context)
{
    struct job *job = context;
    const struct threads *threads = job->threads;
    for (size_t i = 0; i < threads->count; i++)
        try_thread(job, threads->items[i], true);
    uint64_t deadline = clock_now() + BLOCKED_SLICE;
    for (size_t i = 0; i < threads->count && !job->is_out_of_time; i++) {
        try_thread(job, threads->items[i], false);
        job->is_out_of_time = clock_now() > deadline;
    }
}

/* Returns true if a thread is left. */
static bool note_armed(const struct job *job)
{
    struct table *armed = NULL;
    bool is_any_left = false;
    for (size_t i = 0; i < job->threads->count; i++) {
        const struct thread *thread = job->threads->items[i];
        struct adoption *adoption = thread->data;
        struct proc_status status;
        if (adoption->is_done || !proc_status(thread->tid, &status))
            continue;
        armed = armed ? armed : port_armed_threads(job->host, &job->port);
        adoption->is_done = status.state == 'Z' ||
                            table_find(armed, &status.inner, sizeof status.inner) != TABLE_ABSENT;
        is_any_left |= !adoption->is_done;
    }
    if (armed)
        table_free(armed);
    return is_any_left;
}

static bool has_lost_signal(const struct job *job)
{
    struct proc_status status;
    return job->port.signal > 0 && job->port.signal <= 64 &&
           proc_status(job->host->process->pid, &status) &&
           !(status.caught_signals >> (job->port.signal - 1) & 1);
}

bool adopt_threads(const struct inject_host *host, struct threads *threads)
{
    struct job job = {.host = host, .threads = threads};
    if (!port_read(host, &job.port))
        return false;
    threads_update(threads);
    job.needs_signal = has_lost_signal(&job);
    if ((note_armed(&job) || job.needs_signal) && process_update(host->process))
        trace_in_helper(work, &job);
    return job.is_out_of_time || job.is_eager;
}
