/* This kernel decides about a restart before the stop, and keeps the reasons to itself. A thread
 * that we have only put back on its call would run a handler and then go on waiting. So it is taken
 * into that call, where the kernel decides afresh. */
#include "agent/os/restart.h"

#include "preload/wire/clock.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/ptrace.h>
#include <time.h>

#define PATIENCE (10 * SECOND)

enum {
    RESTART_UNLESS_HANDLED = -514,
    MAX_STOPS = 128,
};

void restart_prepare(pid_t tid)
{
    cpu_remember_call(tid);
}

static struct trace_stop run_to_call(pid_t tid, int signal)
{
    ptrace(PTRACE_SYSCALL, tid, 0, (long)signal);
    return trace_wait(tid, PATIENCE);
}

static bool has_relative_timeout(const struct cpu_state *state)
{
    const uint64_t *arguments = state->arguments;
    return state->call == SYS_nanosleep ||
           (state->call == SYS_clock_nanosleep && !(arguments[1] & TIMER_ABSTIME)) ||
           (state->call == SYS_futex && ((int)arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT &&
            arguments[3]);
}

/* The kernel changes the call's number to restart_syscall only as the thread goes on. */
struct trace_stop restart_settle(pid_t tid, struct trace_stop stop)
{
    struct cpu_state state;
    if (stop.event != TRACE_INTERRUPTED || !cpu_state_get(tid, &state) ||
        !cpu_is_restarting(&state) || !has_relative_timeout(&state))
        return stop;
    stop = run_to_call(tid, 0);
    if (stop.event != TRACE_SYSTEM_CALL)
        return stop;
    trace_interrupt(tid);
    ptrace(PTRACE_CONT, tid, 0, 0L);
    return trace_wait(tid, PATIENCE);
}

/* A signal that is blocked at its stop is queued again. Only then does the thread's mask change. */
static struct trace_stop enter_call(pid_t tid, int signal)
{
    uint64_t mask = 0, held = 0;
    struct trace_stop stop = {TRACE_INTERRUPTED, signal};
    ptrace(PTRACE_GETSIGMASK, tid, sizeof mask, &mask);
    for (unsigned i = 0; i < MAX_STOPS; i++) {
        if (stop.signal) {
            held |= mask | UINT64_C(1) << (stop.signal - 1);
            ptrace(PTRACE_SETSIGMASK, tid, sizeof held, &held);
        }
        stop = run_to_call(tid, stop.signal);
        if (stop.event != TRACE_SIGNAL && stop.event != TRACE_INTERRUPTED)
            break;
    }
    if (held)
        ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask);
    return stop;
}

static bool fails_after_stop(struct cpu_state state)
{
    state.result = -EINTR;
    return trace_undo_interruption(&state);
}

/* The detach itself interrupts the call. One that would fail for that is first taken to its end,
 * where its result can still be changed. */
int restart_finish(pid_t tid, int signal)
{
    struct cpu_state state;
    if (cpu_noted_call(tid) == -1 || !cpu_state_get(tid, &state) || !cpu_is_restarting(&state) ||
        !cpu_note_call(tid, -1))
        return signal;
    struct trace_stop stop = enter_call(tid, signal);
    if (stop.event != TRACE_SYSTEM_CALL || !fails_after_stop(state))
        return stop.signal;
    trace_interrupt(tid);
    stop = run_to_call(tid, 0);
    struct cpu_general general;
    if (stop.event == TRACE_SYSTEM_CALL && cpu_general_get(tid, &general) &&
        (long)general.values[CPU_X0] == -EINTR) {
        general.values[CPU_X0] = (uint64_t)RESTART_UNLESS_HANDLED;
        cpu_general_set(tid, &general);
    }
    return stop.signal;
}
