#include "agent/inject/safe_stop.h"

#include "agent/os/proc.h"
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

bool inject_survives_stop(pid_t tid, const struct thread_block *block)
{
    switch (block->call) {
    case SYS_write:
        return block->arguments[2] <= PIPE_BUF && is_pipe(tid, (int)block->arguments[0]);
    case SYS_recvfrom:
        return !(block->arguments[3] & MSG_WAITALL);
    case SYS_recvmsg:
        return !(block->arguments[2] & MSG_WAITALL);
    case SYS_read:
    case SYS_readv:
    case SYS_accept:
    case SYS_accept4:
    case SYS_poll:
    case SYS_ppoll:
    case SYS_select:
    case SYS_pselect6:
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_restart_syscall:
    case SYS_futex:
    case SYS_flock:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_pause:
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
        return true;
    default:
        return false;
    }
}

static bool read_registers(struct stopped *stopped)
{
    if (!trace_get_registers(stopped->tid, &stopped->registers))
        return false;
    return !trace_undo_interruption(&stopped->registers) ||
           trace_set_registers(stopped->tid, &stopped->registers);
}

/* A thread that was killed in our hands, or has not stopped in time, is still ours. */
static bool is_rid_of(pid_t tid)
{
    struct trace_stop stop = trace_wait(tid, 0);
    return stop.event == TRACE_GONE ||
           (stop.event != TRACE_PENDING && trace_detach(tid, stop.signal));
}

bool inject_stop(pid_t tid, struct stopped *stopped)
{
    static pid_t last_seized;
    stopped->tid = tid;
    if ((last_seized && !is_rid_of(last_seized)) || !trace_seize(tid, 0, NULL))
        return false;
    last_seized = tid;
    stopped->since_ns = clock_now();
    trace_interrupt(tid);
    struct trace_stop stop = trace_wait(tid, STOP_PATIENCE);
    bool is_read =
        (stop.event == TRACE_INTERRUPTED || stop.event == TRACE_SIGNAL) && read_registers(stopped);
    if (is_read && stop.event == TRACE_INTERRUPTED)
        return true;
    trace_detach(tid, stop.signal);
    return false;
}
