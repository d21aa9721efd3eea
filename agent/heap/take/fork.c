/* An image from a child of the process.
 *
 * The kernel copies an address space at one moment for all its threads, so only the one that forks
 * is stopped. The child is born traced and never runs. It shares the descriptors, so that a close
 * still closes, and it has no exit signal, so that neither SIGCHLD nor wait() tells of it. Once it
 * is killed, a thread is stopped again to collect it.
 *
 * All this is done by the helper of trace.h, which finishes even if luasamp is killed. Should the
 * helper be killed too, the child ends at once by itself. */
#include "agent/heap/take/take.h"

#include "agent/heap/image/pages.h"
#include "agent/inject/filters.h"
#include "agent/inject/remote_call.h"
#include "agent/inject/safe_point.h"
#include "agent/os/proc.h"
#include "collapse/model/weight.h"
#include "preload/wire/clock.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define COLLECTING_PATIENCE (10 * SECOND)
#define REST (10 * MILLISECOND)

enum {
    CHILD_STACK = 4096 /* below the calling thread's, in the child's own copy of it */
};

struct job {
    struct taking *taking;
    struct error *reason;
    struct inject_host host;
    struct threads threads;
    pid_t luasamp;
    bool is_copied;
    struct remote_thread thread;
};

static bool survey(struct job *job, struct error *reason)
{
    return inject_survey(job->taking->process, &job->host, reason) &&
           filters_permit(&job->host, CALLS_FORKING | CALLS_BORROWING, reason);
}

static bool begin_calls(struct job *job, struct stopped *stopped, struct error *reason)
{
    if (!safe_point_find_for_system_calls(&job->host, &job->threads, stopped, reason))
        return false;
    if (remote_begin(&job->thread, stopped, job->host.process->memory, &job->host.libc, 0) &&
        remote_keep_errno(&job->thread))
        return true;
    remote_end(&job->thread);
    return error_set(reason, "the state of its thread %d cannot be saved", stopped->tid);
}

static void end_calls(struct job *job, const struct stopped *stopped)
{
    remote_end(&job->thread);
    uint64_t pause_ns = clock_now() - stopped->since_ns;
    if (pause_ns > job->taking->pause_ns)
        job->taking->pause_ns = pause_ns;
}

/* The child's id as the process knows it, or 0. If it ever runs, it calls a function that does
 * nothing, and exits. */
static pid_t make_child(struct job *job)
{
    const struct host_libc *libc = &job->host.libc;
    struct stopped stopped;
    uint64_t result;
    if (!begin_calls(job, &stopped, job->reason))
        return 0;
    struct remote_call call = {
        libc->clone,
        {libc->errno_location, job->thread.stack - CHILD_STACK, CLONE_FILES | CLONE_PTRACE}};
    bool has_child = remote_call(&job->thread, call, &result) && (pid_t)result > 0;
    end_calls(job, &stopped);
    if (!has_child)
        error_set(job->reason, "it is at a limit, and cannot fork");
    return has_child ? (pid_t)result : 0;
}

/* Its id in our namespace. We have no other child, and by now no other tracee. */
static pid_t await_child(void)
{
    siginfo_t info = {0};
    for (uint64_t deadline = clock_now() + COLLECTING_PATIENCE; clock_now() < deadline;) {
        if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0)
            break;
        struct proc_status status;
        if (info.si_pid && proc_status(info.si_pid, &status) && status.process == info.si_pid)
            return info.si_pid;
        usleep(100);
    }
    return 0;
}

static bool watch_copying(void *context, uint64_t copied)
{
    const struct job *job = context;
    char text[3 * sizeof(struct weight_text)];
    if (getppid() != job->luasamp)
        return false;
    if (job->taking->progress) {
        snprintf(text, sizeof text, "copying: %s of about %s", weight_size((double)copied).text,
                 weight_size((double)job->taking->size).text);
        job->taking->progress(text);
    }
    return true;
}

static bool collect_child(struct job *job, pid_t inner)
{
    struct stopped stopped;
    struct error ignored;
    for (uint64_t deadline = clock_now() + COLLECTING_PATIENCE; clock_now() < deadline;) {
        if (process_has_ended(job->host.process))
            return true;
        /* By now it may have called exec, or have entered seccomp. */
        if (survey(job, &ignored) && begin_calls(job, &stopped, &ignored)) {
            struct remote_call call = {job->host.libc.syscall,
                                       {SYS_wait4, (uint64_t)inner, 0, __WCLONE | WNOHANG}};
            uint64_t result = 0;
            remote_call(&job->thread, call, &result);
            end_calls(job, &stopped);
            if (result)
                return true;
        }
        usleep(REST / MICROSECOND);
    }
    return false;
}

static void work(void *context)
{
    struct job *job = context;
    struct proc_status status;
    pid_t inner = make_child(job), child = inner ? await_child() : 0;
    if (!inner)
        return;
    error_set(job->reason, "its fork was lost");
    if (child && child != job->host.process->pid && proc_status(child, &status) &&
        status.inner == inner) {
        job->is_copied = pages_copy(child, &job->taking->image, watch_copying, job, job->reason);
        kill(child, SIGKILL);
        while (waitpid(child, NULL, __WALL) == child) {
        }
    }
    if (!collect_child(job, inner))
        job->taking->zombie = child ? child : inner;
}

bool take_by_fork(struct taking *taking, struct error *reason)
{
    struct job job = {taking, reason, .threads.pid = taking->process->pid, .luasamp = getpid()};
    if (!survey(&job, reason))
        return false;
    if (!job.host.libc.clone)
        return error_set(reason, "its C library has no clone function");
    if (!trace_in_helper(work, &job))
        error_set(reason, "the helper that makes it fork could not run to its end");
    threads_free(&job.threads);
    if (!job.is_copied)
        image_free(&taking->image);
    return job.is_copied;
}
