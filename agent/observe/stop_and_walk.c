#include "agent/observe/stop_and_walk.h"

#include "agent/os/access.h"
#include "agent/os/proc.h"
#include "preload/wire/clock.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

/* A thread on another CPU stops within microseconds: sooner than we would wake from a sleep. */
#define SPIN (100 * MICROSECOND)
#define PATIENCE (250 * MILLISECOND)
#define LAST_PATIENCE (250 * MILLISECOND)

/* A thread that we have asked to stop. */
struct tracee {
    pid_t pid, tid;
    struct trace_stop stop;
    struct cpu_state state;
};

/* One that has not stopped in time, unless its id is 0. No other is seized until it is let go. */
static struct tracee late;

static enum stop_outcome be_late(struct tracee *tracee)
{
    tracee->stop.event = TRACE_PENDING;
    late = *tracee;
    return STOP_LATE;
}

static bool is_ours(pid_t tid)
{
    struct proc_status status;
    return proc_status(tid, &status) && status.tracer == getpid();
}

/* A thread that calls exec takes over its process's id, and is still ours under that. */
static bool follow_exec(struct tracee *tracee)
{
    if (tracee->tid == tracee->pid || !is_ours(tracee->pid))
        return false;
    tracee->tid = tracee->pid;
    trace_interrupt(tracee->tid);
    return true;
}

/* On STOP_DONE the thread is stopped, `state` is its own, and release must follow. */
static enum stop_outcome await_stop(struct tracee *tracee, uint64_t deadline_ns)
{
    uint64_t now = clock_now();
    if (tracee->stop.event == TRACE_PENDING)
        tracee->stop = trace_wait(tracee->tid, deadline_ns > now ? deadline_ns - now : 0);
    if (tracee->stop.event == TRACE_GONE && !follow_exec(tracee))
        return STOP_GONE;
    if (tracee->stop.event > TRACE_GONE && cpu_state_get(tracee->tid, &tracee->state))
        return STOP_DONE;
    /* Even one that is being killed: its parent waits until we have seen it end. */
    return be_late(tracee);
}

static void release(struct tracee *tracee)
{
    /* After a job-control stop, the call fails without us too. */
    if (tracee->stop.event != TRACE_JOB_STOP && trace_undo_interruption(&tracee->state))
        cpu_state_set(tracee->tid, &tracee->state);
    if (!trace_detach(tracee->tid, tracee->stop.signal))
        be_late(tracee);
}

bool stop_release_late(uint64_t timeout_ns)
{
    struct tracee tracee = late;
    late.tid = 0;
    if (tracee.tid && (is_ours(tracee.tid) || follow_exec(&tracee)) &&
        await_stop(&tracee, clock_now() + timeout_ns) == STOP_DONE)
        release(&tracee);
    return !late.tid;
}

struct visit {
    struct process *process;
    struct thread *thread;
    uint32_t cpu;
    struct sample *sample;
    struct stop_report *report;
    struct error *error;
    enum stop_outcome outcome;
    bool has_begun;

    struct tracee tracee;
    struct thread_times times; /* from before the request */
    bool is_elsewhere;         /* it runs on another CPU than ours */
    uint64_t paused_ns;        /* since when, as far as can be told */
};

static enum stop_outcome stop(struct visit *visit)
{
    struct tracee *tracee = &visit->tracee;
    uint64_t asked_ns = clock_now();
    trace_interrupt(tracee->tid);
    while (visit->is_elsewhere && tracee->stop.event == TRACE_PENDING &&
           clock_now() - asked_ns < SPIN)
        tracee->stop = trace_wait(tracee->tid, 0);
    bool was_quick = tracee->stop.event != TRACE_PENDING;
    enum stop_outcome outcome = await_stop(tracee, asked_ns + PATIENCE);
    uint64_t seen_ns = clock_now();
    *visit->report = (struct stop_report){.call = tracee->state.call};
    struct thread_times times = visit->times;
    if (outcome == STOP_DONE && (!was_quick || visit->report->call >= 0))
        thread_times(visit->thread, &times);
    visit->report->was_queued = times.runs != visit->times.runs;
    uint64_t ran_ns = asked_ns + times.ready_ns - visit->times.ready_ns;
    visit->paused_ns = ran_ns < seen_ns ? ran_ns : seen_ns;
    return outcome;
}

static void walk_and_release(struct visit *visit)
{
    struct process *process = visit->process;
    struct tracee *tracee = &visit->tracee;
    bool is_enough = process_copy(process, &tracee->state.registers, tracee->state.thread_pointer);
    if (!is_enough)
        process_walk_copy(process, tracee->tid, visit->sample);
    /* A thread that shares our CPU may take it the moment it is let go. */
    uint64_t released_ns = clock_now();
    release(tracee);
    visit->report->pause_ns = (visit->is_elsewhere ? clock_now() : released_ns) - visit->paused_ns;
    if (is_enough) {
        memory_seal(process->memory, true);
        process_walk_copy(process, tracee->tid, visit->sample);
    }
    memory_end(process->memory);
}

static void visit_thread(struct visit *visit)
{
    visit->has_begun = true;
    visit->is_elsewhere = (int)visit->cpu != sched_getcpu();
    visit->tracee = (struct tracee){.pid = visit->thread->pid, .tid = visit->thread->tid};
    if (visit->is_elsewhere) /* else it is waiting for us already */
        memory_rehearse(visit->process->memory);
    thread_times(visit->thread, &visit->times);
    if (!trace_seize(visit->thread->tid, 0, visit->error))
        visit->outcome = errno == ESRCH ? STOP_GONE : STOP_REFUSED;
    else if ((visit->outcome = stop(visit)) == STOP_DONE)
        walk_and_release(visit);
}

/* The kernel lets go of a thread that has still not stopped when the helper ends. */
static void visit_as_helper(void *visit)
{
    visit_thread(visit);
    stop_release_late(LAST_PATIENCE);
    late.tid = 0;
}

/* Yama admits a process's ancestors, and a helper is none. Ctrl-Z at least can be kept off. */
static void visit_ourselves(struct visit *visit)
{
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    visit_thread(visit);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

enum stop_outcome stop_and_walk(struct process *process, struct thread *thread, uint32_t cpu,
                                struct sample *sample, struct stop_report *report,
                                struct error *error)
{
    struct visit visit = {process, thread, cpu, sample, report, error, .outcome = STOP_LATE};
    process_walk_state(process); /* its first call starts libunwind */
    if (!stop_release_late(0))
        return STOP_LATE;
    if (!trace_in_helper(visit_as_helper, &visit)) {
        late.tid = 0;
        error_set(error, visit.has_begun
                             ? "the helper that stops a thread has died"
                             : "cannot start the helper that stops a thread: raise `ulimit -u`");
        return STOP_REFUSED;
    }
    if (visit.outcome == STOP_REFUSED && access_yama_scope() == 1)
        visit_ourselves(&visit);
    return visit.outcome;
}
