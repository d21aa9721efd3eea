/* Filters belong to threads, and each thread makes system calls of ours. The kernel shows one only
 * to a tracer that has CAP_SYS_ADMIN and no filter of its own. */
#include "agent/inject/filters.h"

#include "agent/inject/safe_stop.h"
#include "agent/os/proc.h"
#include "agent/os/threads.h"
#include "preload/wire/clock.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PATIENCE (1500 * MILLISECOND)
#define ONLY_ROOT "only root can read, from outside any container"
#define REST (500 * MICROSECOND)

enum {
    GET_FILTER = 0x420c
};

struct job {
    struct threads threads; /* each one's data says whether it is settled */
    unsigned purposes;
    const char *unread; /* why one could not be read */
    const struct system_call *barred;
    bool is_strict;
};

static bool may_read_filters(void)
{
    struct proc_status own;
    return proc_status(getpid(), &own) && !own.seccomp && own.capabilities >> CAP_SYS_ADMIN & 1;
}

static bool read_step(const struct filter_program *program, size_t at, struct sock_filter *step)
{
    *step = ((const struct sock_filter *)program->context)[at];
    return true;
}

static void judge_stopped(struct job *job, pid_t tid)
{
    static struct sock_filter code[BPF_MAXINSNS];
    for (long index = 0; !job->barred; index++) {
        long length = syscall(SYS_ptrace, GET_FILTER, tid, index, code);
        if (length < 0) {
            if (errno != ENOENT && errno != ESRCH)
                job->unread = errno == EACCES ? ONLY_ROOT : "this kernel does not show";
            return;
        }
        const struct filter_program program = {(size_t)length, read_step, .context = code};
        job->barred = system_call_barred(&program, job->purposes);
    }
}

static bool may_stop(struct thread *thread, char state)
{
    struct thread_block block;
    return state == 'R' || (state == 'S' && thread_block(thread, &block) &&
                            safe_stop_spares_call(thread->tid, block.call, block.arguments));
}

/* False if it must be tried again. */
static bool judge_thread(struct job *job, struct thread *thread, bool may_read)
{
    struct proc_status status;
    struct stopped stopped;
    if (!proc_status(thread->tid, &status) || !status.seccomp || status.state == 'Z')
        return true;
    job->is_strict |= status.seccomp == SECCOMP_MODE_STRICT;
    if (!may_read || job->is_strict) {
        job->unread = ONLY_ROOT;
        return true;
    }
    if (!may_stop(thread, status.state) || !safe_stop(thread->tid, &stopped))
        return false;
    judge_stopped(job, thread->tid);
    trace_detach(thread->tid, 0);
    return true;
}

/* False if a thread is left. One that begins later has the filters of the one that started it. */
static bool judge_round(struct job *job, bool may_read)
{
    bool is_complete = true;
    threads_update(&job->threads);
    for (size_t i = 0; i < job->threads.count && !job->barred; i++) {
        struct thread *thread = job->threads.items[i];
        bool *is_settled = thread->data;
        *is_settled = *is_settled || judge_thread(job, thread, may_read && !job->unread);
        is_complete &= *is_settled;
    }
    return is_complete || job->barred;
}

static void work(void *context)
{
    struct job *job = context;
    for (uint64_t deadline = clock_now() + PATIENCE; !judge_round(job, true);) {
        if (clock_now() > deadline) {
            job->unread = "cannot be read while a thread stays in a call that a stop would disturb";
            return;
        }
        usleep(REST / MICROSECOND);
    }
}

bool filters_permit(const struct inject_host *host, unsigned purposes, struct error *reason)
{
    struct job job = {{.pid = host->process->pid, .data_size = sizeof(bool)}, .purposes = purposes};
    judge_round(&job, false);
    if (job.unread && !job.is_strict && may_read_filters()) {
        threads_free(&job.threads);
        job.unread = NULL;
        if (!trace_in_helper(work, &job))
            job.unread = "could not be read";
    }
    threads_free(&job.threads);
    if (job.is_strict)
        return error_set(reason, "it has a seccomp filter that allows next to nothing");
    if (job.barred)
        return error_set(reason, "it has a seccomp filter that forbids our use of %s",
                         job.barred->name);
    return !job.unread || host->process->observer.trusts_seccomp ||
           error_set(
               reason,
               "it has a seccomp filter, which %s; give --trust-seccomp if that is Docker's or "
               "Kubernetes' default, or systemd's @system-service",
               job.unread);
}
