/* An image of a process whose threads are all stopped meanwhile. Nothing runs in it. */
#include "agent/heap/take/take.h"

#include "agent/heap/image/pages.h"
#include "agent/inject/safe_stop.h"
#include "agent/os/access.h"
#include "agent/os/proc.h"
#include "agent/os/threads.h"
#include "preload/wire/clock.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#define STOP_PATIENCE (2 * SECOND)

enum {
    MAX_ROUNDS = 8, /* threads may begin while others are being stopped */
    ALARM_SECONDS = 10,
};

struct held {
    bool is_seen, is_seized;
    struct trace_stop stop;
};

struct job {
    struct taking *taking;
    struct error *error;
    struct threads threads;
    pid_t luasamp;
    bool is_refused, is_copied;
};

/* One that is blocked in a call that a stop would cut short is left there. Should it wake in time
 * to change the heap, the heap's total will be seen not to add up. */
static bool needs_stop(struct thread *thread)
{
    struct thread_state state;
    struct thread_block block;
    if (!thread_state(thread, &state))
        return false;
    return state.state != 'S' || !thread_block(thread, &block) || block.call < 0 ||
           safe_stop_spares_call(thread->tid, block.call, block.arguments);
}

static void await_stop(struct thread *thread, uint64_t deadline_ns)
{
    struct held *held = thread->data;
    struct cpu_state state;
    uint64_t now = clock_now();
    if (!held->is_seized || held->stop.event != TRACE_PENDING)
        return;
    held->stop = trace_wait(thread->tid, deadline_ns > now ? deadline_ns - now : 0);
    if ((held->stop.event == TRACE_INTERRUPTED || held->stop.event == TRACE_SIGNAL) &&
        cpu_state_get(thread->tid, &state) && trace_undo_interruption(&state))
        cpu_state_set(thread->tid, &state);
}

/* Returns true if there were threads that no earlier round has seen. */
static bool stop_new_threads(struct job *job)
{
    bool has_new = false;
    threads_update(&job->threads);
    for (size_t i = 0; i < job->threads.count && !job->is_refused; i++) {
        struct thread *thread = job->threads.items[i];
        struct held *held = thread->data;
        if (held->is_seen)
            continue;
        held->is_seen = has_new = true;
        if (!needs_stop(thread))
            continue;
        held->is_seized = trace_seize(thread->tid, 0, job->error);
        job->is_refused = !held->is_seized && errno != ESRCH;
        if (held->is_seized)
            trace_interrupt(thread->tid);
    }
    uint64_t deadline_ns = clock_now() + STOP_PATIENCE;
    for (size_t i = 0; i < job->threads.count; i++)
        await_stop(job->threads.items[i], deadline_ns);
    return has_new && !job->is_refused;
}

static bool is_wanted(void *context, uint64_t copied)
{
    const struct job *job = context;
    (void)copied;
    return getpid() == job->luasamp || getppid() == job->luasamp;
}

/* A seize waits for an exec, which waits until we have seen the threads that we hold end. The alarm
 * ends us in that case, which lets them all go. */
static void stop_all(struct job *job)
{
    sigset_t only_alarm;
    sigemptyset(&only_alarm);
    sigaddset(&only_alarm, SIGALRM);
    signal(SIGALRM, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only_alarm, NULL);
    for (unsigned round = 0; round < MAX_ROUNDS; round++) {
        alarm(ALARM_SECONDS);
        if (!stop_new_threads(job))
            break;
    }
    alarm(0);
}

static void work(void *context)
{
    struct job *job = context;
    uint64_t began_ns = clock_now();
    job->is_refused = false;
    stop_all(job);
    if (!job->is_refused)
        job->is_copied = pages_copy(proc_live_thread(job->threads.pid), &job->taking->image,
                                    is_wanted, job, job->error);
    for (size_t i = job->threads.count; i-- > 0;) {
        struct thread *thread = job->threads.items[i];
        struct held *held = thread->data;
        await_stop(thread, 0);
        if (held->is_seized && !trace_detach(thread->tid, held->stop.signal))
            trace_wait(thread->tid, 0);
        *held = (struct held){0};
    }
    job->taking->pause_ns = clock_now() - began_ns;
}

/* Yama admits a process's ancestors, and a helper is none. */
static void work_ourselves(struct job *job)
{
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    work(job);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

bool take_by_stop(struct taking *taking, struct error *error)
{
    struct job job = {taking,
                      error,
                      {taking->process->pid, .data_size = sizeof(struct held)},
                      .luasamp = getpid()};
    if (!trace_in_helper(work, &job))
        error_set(error, "the helper that stops the process could not run to its end");
    else if (job.is_refused && access_yama_scope() == 1)
        work_ourselves(&job);
    threads_free(&job.threads);
    return job.is_copied;
}
