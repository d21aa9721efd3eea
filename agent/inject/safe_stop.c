#include "agent/inject/safe_stop.h"

#include "agent/os/proc.h"
#include "agent/os/restart.h"
#include "preload/wire/clock.h"

#include <limits.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STOP_PATIENCE (2 * SECOND)

static bool is_pipe(pid_t tid, int fd)
{
    struct stat status;
    return stat(proc_path(tid, "fd/%d", fd).text, &status) == 0 && S_ISFIFO(status.st_mode);
}

bool safe_stop_spares_call(pid_t tid, long call, const uint64_t *arguments)
{
    static const long waits[] = {
        SYS_read,           SYS_readv,           SYS_accept,          SYS_accept4,
        SYS_ppoll,          SYS_pselect6,        SYS_epoll_pwait,     SYS_epoll_pwait2,
        SYS_io_uring_enter, SYS_nanosleep,       SYS_clock_nanosleep, SYS_restart_syscall,
        SYS_futex,          SYS_flock,           SYS_wait4,           SYS_waitid,
        SYS_rt_sigsuspend,  SYS_rt_sigtimedwait, CPU_WAITING_CALLS};
    for (size_t i = 0; i < sizeof waits / sizeof *waits; i++)
        if (call == waits[i])
            return true;
    return (call == SYS_write && arguments[2] <= PIPE_BUF && is_pipe(tid, (int)arguments[0])) ||
           (call == SYS_recvfrom && !(arguments[3] & MSG_WAITALL)) ||
           (call == SYS_recvmsg && !(arguments[2] & MSG_WAITALL));
}

static bool read_state(struct stopped *stopped)
{
    struct cpu_state *state = &stopped->state;
    if (!cpu_state_get(stopped->tid, state) ||
        (trace_undo_interruption(state) && !cpu_state_set(stopped->tid, state)))
        return false;
    stopped->was_waiting = cpu_is_restarting(state) || trace_has_ended_wait(state);
    stopped->named_call = 0;
    return true;
}

/* A thread that was killed in our hands, or has not stopped in time, is still ours. */
static bool is_rid_of(pid_t tid)
{
    struct trace_stop stop = trace_wait(tid, 0);
    return stop.event == TRACE_GONE ||
           (stop.event != TRACE_PENDING && trace_detach(tid, stop.signal));
}

bool safe_stop(pid_t tid, struct stopped *stopped)
{
    static pid_t last_seized;
    stopped->tid = tid;
    if ((last_seized && !is_rid_of(last_seized)) || !trace_seize(tid, 0, NULL))
        return false;
    last_seized = tid;
    stopped->since_ns = clock_now();
    trace_interrupt(tid);
    struct trace_stop stop = restart_settle(tid, trace_wait(tid, STOP_PATIENCE));
    bool is_read =
        (stop.event == TRACE_INTERRUPTED || stop.event == TRACE_SIGNAL) && read_state(stopped);
    if (is_read && stop.event == TRACE_INTERRUPTED)
        return true;
    trace_detach(tid, stop.signal);
    return false;
}
