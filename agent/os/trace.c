#include "agent/os/trace.h"

#include "agent/os/access.h"
#include "agent/os/proc.h"
#include "agent/os/restart.h"
#include "agent/os/seccomp.h"
#include "preload/wire/clock.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

bool trace_seize(pid_t tid, unsigned options, struct error *error)
{
    struct error ignored;
    if (!access_has_ptrace(error ? error : &ignored)) {
        errno = EPERM;
        return false;
    }
    if (ptrace(PTRACE_SEIZE, tid, 0, (unsigned long)options | PTRACE_O_TRACESYSGOOD) == 0)
        return true;
    int cause = errno;
    struct proc_status status = {.process = tid};
    if (!proc_status(tid, &status) || status.state == 'Z' || status.state == 'X')
        cause = ESRCH;
    if (error && access_may_trace(status.process, error)) {
        if (status.tracer)
            error_set(error, "thread %d is already traced by pid %d: detach or end that first", tid,
                      status.tracer);
        else if (cause == ESRCH)
            error_set(error, "thread %d has ended", tid);
        else
            error_set(error,
                      "cannot trace process %d (%s): a security module or a seccomp filter "
                      "forbids it; " ACCESS_PRELOAD_IT,
                      status.process, strerror(cause));
    }
    errno = cause;
    return false;
}

bool trace_interrupt(pid_t tid)
{
    restart_prepare(tid);
    return ptrace(PTRACE_INTERRUPT, tid, 0, 0) == 0;
}

static struct trace_stop classify(int status)
{
    int signal = status & 0xff, event = status >> 8;
    if (event == PTRACE_EVENT_STOP)
        return (struct trace_stop){signal == SIGTRAP ? TRACE_INTERRUPTED : TRACE_JOB_STOP, 0};
    if (signal == (SIGTRAP | 0x80))
        return (struct trace_stop){TRACE_SYSTEM_CALL, 0};
    return (struct trace_stop){TRACE_SIGNAL, signal};
}

/* A stop is never collected: resuming the thread clears it, and until then the kernel remembers the
 * signal, which it delivers if we die. */
static struct trace_stop look(pid_t tid)
{
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0)
        return (struct trace_stop){TRACE_GONE, 0};
    if (!info.si_pid)
        return (struct trace_stop){TRACE_PENDING, 0};
    if (info.si_code == CLD_TRAPPED)
        return classify(info.si_status);
    /* Its real parent hears of the end only once we have collected it. */
    struct proc_status status;
    if (!proc_status(tid, &status) || status.process != tid || status.parent != getpid())
        waitid(P_PID, (id_t)tid, &info, WEXITED | WNOHANG | __WALL);
    return (struct trace_stop){TRACE_GONE, 0};
}

struct trace_stop trace_wait(pid_t tid, uint64_t timeout_ns)
{
    if (!timeout_ns)
        return look(tid);
    sigset_t child, before;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child, &before);
    uint64_t deadline = clock_now() + timeout_ns;
    bool took_signal = false;
    struct trace_stop stop;
    for (uint64_t now;
         (stop = look(tid)).event == TRACE_PENDING && (now = clock_now()) < deadline;) {
        /* In short steps, since no SIGCHLD comes if we were started with it ignored. */
        struct timespec step =
            clock_timespec(deadline - now < MILLISECOND ? deadline - now : MILLISECOND);
        took_signal |= sigtimedwait(&child, NULL, &step) > 0;
    }
    if (took_signal)
        raise(SIGCHLD); /* it may have stood for a child of ours as well */
    sigprocmask(SIG_SETMASK, &before, NULL);
    return stop;
}

static const char *disturbance;

const char *trace_disturbance(void)
{
    return disturbance;
}

bool trace_has_ended_wait(const struct cpu_state *state)
{
    enum {
        GETS_EVENTS = 1
    };
    return state->call == SYS_io_uring_enter && state->result > 0 &&
           (uint32_t)state->arguments[2] && state->arguments[3] & GETS_EVENTS;
}

bool trace_undo_interruption(struct cpu_state *state)
{
    if (state->has_lost_call)
        disturbance =
            "a stop may have made a system call fail with EINTR, as a signal would: this "
            "kernel keeps too little of a call that has only just begun to issue it again";
    else if (!disturbance && trace_has_ended_wait(state))
        disturbance =
            "a wait in io_uring_enter returned early for a stop, as it would for a signal: "
            "a call that also submits cannot be issued again";
    /* Those that signal(7) lists as failing after a stop. Each has done nothing when it does. */
    static const long calls[] = {
        SYS_epoll_pwait,  SYS_epoll_pwait2,   SYS_rt_sigtimedwait,  SYS_semop,   SYS_semtimedop,
        SYS_io_getevents, SYS_io_uring_enter, SYS_accept,           SYS_accept4, SYS_connect,
        SYS_read,         SYS_readv,          SYS_recvfrom,         SYS_recvmsg, SYS_recvmmsg,
        SYS_write,        SYS_writev,         SYS_sendto,           SYS_sendmsg, SYS_sendmmsg,
        SYS_sendfile,     SYS_splice,         CPU_INTERRUPTED_CALLS};
    for (size_t i = 0; state->result == -EINTR && i < sizeof calls / sizeof *calls; i++) {
        if (state->call == calls[i]) {
            cpu_restart_call(state, state->call);
            return true;
        }
    }
    return false;
}

bool trace_detach(pid_t tid, int signal)
{
    return ptrace(PTRACE_DETACH, tid, 0, (long)restart_finish(tid, signal)) == 0;
}

struct job {
    void (*work)(void *context);
    void *context;
};

static int run_job(void *argument)
{
    const struct job *job = argument;
    setpgid(0, 0);
    job->work(job->context);
    return 0;
}

bool trace_in_helper(void (*work)(void *context), void *context)
{
    static _Alignas(16) char stack[1024 * 1024];
    static bool is_helper;
    struct job job = {work, context};
    if (is_helper) {
        work(context);
        return true;
    }
    sigset_t all, before;
    /* Not while a thread is held. */
    seccomp_allows(SYS_ptrace);
    seccomp_allows(SYS_process_vm_writev);
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    int status = -1;
    is_helper = true;
    pid_t helper = clone(run_job, stack + sizeof stack, CLONE_VM | CLONE_FILES, &job);
    /* It has our thread's own variables meanwhile, so we only make plain system calls. A stop of
     * our group may reach it just as it leaves, and then no SIGCONT would. */
    while (helper > 0 && syscall(SYS_wait4, helper, &status, __WALL | WUNTRACED, NULL) == helper &&
           WIFSTOPPED(status))
        kill(helper, SIGCONT);
    is_helper = false;
    sigprocmask(SIG_SETMASK, &before, NULL);
    return status == 0;
}
