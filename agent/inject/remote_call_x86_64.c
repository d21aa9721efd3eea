#include "agent/inject/remote_call.h"

#include "agent/os/memory.h"
#include "agent/os/proc.h"
#include "preload/wire/clock.h"
#include "preload/wire/schedule.h"

#include <signal.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define CALL_PATIENCE (20 * SECOND)
#define NO_SYSCALL UINT64_MAX
#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))
/* The kernel kills a thread that causes one of these while blocking it. */
#define FAULTS                                                                                     \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) |          \
     SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))
/* setuid waits until every thread has handled this one, and holds a lock that dlopen takes. */
#define CHANGE_OF_IDS SIGNAL_BIT(__SIGRTMIN + 1)

enum {
    /* What the kernel leaves in rax while it is deciding whether to issue a system call again. */
    RESTART_FIRST = -512,
    RESTART_UNLESS_HANDLED = -514,
    RESTART_WITH_RECORD = -516,
    SYSCALL_SIZE = 2,
    DIRECTION_FLAG = 0x400,
    MOV_TO_EAX = 0xb8,
    GET_RSEQ_CONFIGURATION = 0x420f,
    RSEQ_SECTION = 8, /* the offset of rseq_cs in struct rseq */
};

bool inject_write(pid_t tid, uint64_t address, const void *bytes, size_t size)
{
    struct iovec local = {(void *)bytes, size}, remote = {(void *)address, size};
    return process_vm_writev(tid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

bool inject_is_restarting(const struct user_regs_struct *registers)
{
    int64_t result = (int64_t)registers->rax;
    return registers->orig_rax != NO_SYSCALL && result <= RESTART_FIRST &&
           result >= RESTART_WITH_RECORD;
}

/* A sleep that was interrupted before goes on as restart_syscall. Only the code still says which
 * call it was. */
static uint64_t first_syscall(struct memory *memory, const struct user_regs_struct *registers)
{
    uint8_t code[48];
    if (registers->orig_rax != SYS_restart_syscall)
        return registers->orig_rax;
    if (!memory_read(memory, registers->rip - sizeof code, code, sizeof code))
        return NO_SYSCALL;
    for (size_t at = sizeof code - SYSCALL_SIZE - sizeof(uint32_t); at > 0; at--) {
        uint32_t number = bytes_u32(code, at);
        if (code[at - 1] == MOV_TO_EAX && (number == SYS_nanosleep || number == SYS_poll ||
                                           number == SYS_clock_nanosleep || number == SYS_futex))
            return number;
    }
    return NO_SYSCALL;
}

/* The kernel aborts a restartable sequence only if it finds the thread inside it. */
static bool is_in_restartable_sequence(struct memory *memory, const struct stopped *stopped)
{
    struct {
        uint64_t area;
        uint32_t size, signature, flags, padding;
    } configuration = {0};
    struct {
        uint32_t version, flags;
        uint64_t start, size;
    } section;
    uint64_t address;
    syscall(SYS_ptrace, GET_RSEQ_CONFIGURATION, stopped->tid, sizeof configuration, &configuration);
    return configuration.area && memory_u64(memory, configuration.area + RSEQ_SECTION, &address) &&
           address && memory_read(memory, address, &section, sizeof section) &&
           stopped->registers.rip - section.start < section.size;
}

/* ppoll and its like wait under a mask of their own, which ptrace neither shows nor puts back. A
 * signal that only that mask holds off would end the wait. */
static bool waits_under_wider_mask(pid_t tid)
{
    struct proc_status status;
    uint64_t lasting;
    return ptrace(PTRACE_GETSIGMASK, tid, sizeof lasting, &lasting) == 0 &&
           proc_status(tid, &status) && status.blocked_signals & ~lasting;
}

bool inject_can_resume(struct memory *memory, const struct stopped *stopped)
{
    if (inject_is_restarting(&stopped->registers))
        return first_syscall(memory, &stopped->registers) != NO_SYSCALL &&
               !waits_under_wider_mask(stopped->tid);
    return !is_in_restartable_sequence(memory, stopped);
}

uint64_t remote_push(struct remote_thread *thread, const void *bytes, size_t size)
{
    thread->stack = (thread->stack - size) & -(uint64_t)VECTORS_ALIGNMENT;
    return inject_write(thread->found.tid, thread->stack, bytes, size) ? thread->stack : 0;
}

bool remote_begin(struct remote_thread *thread, const struct stopped *stopped,
                  struct memory *memory, const struct return_path *path, uint64_t stack)
{
    *thread = (struct remote_thread){
        .found = *stopped,
        .memory = memory,
        .path = *path,
        .stack = stack ? stack : stopped->registers.rsp - RED_ZONE_SIZE,
        .resumes = {stopped->registers},
    };
    struct user_regs_struct *resume = &thread->resumes[0];
    if (inject_is_restarting(resume)) {
        resume->rax = first_syscall(memory, resume);
        resume->rip -= SYSCALL_SIZE;
    }
    resume->orig_rax = NO_SYSCALL;
    if (!inject_can_resume(memory, stopped) ||
        ptrace(PTRACE_GETSIGMASK, stopped->tid, sizeof thread->mask, &thread->mask) != 0 ||
        !vectors_get(stopped->tid, &thread->vectors))
        return false;

    struct vectors framed;
    vectors_for_frame(&thread->vectors, &framed);
    thread->framed_vectors = remote_push(thread, framed.bytes, framed.size);
    return thread->framed_vectors != 0;
}

static uint64_t mask_during_calls(const struct remote_thread *thread)
{
    return (thread->mask | ~(FAULTS | CHANGE_OF_IDS)) & ~SIGNAL_BIT(RETURN_SIGNAL);
}

/* Writes the frame that leads to the last of `resumes`. Its address suits a function's entry. */
static uint64_t push_frame(struct remote_thread *thread)
{
    bool is_own_code = thread->deferred == 0;
    struct {
        uint64_t alignment;
        struct signal_frame frame;
    } aligned = {
        .frame = signal_frame_of(
            &thread->resumes[thread->deferred], is_own_code ? thread->framed_vectors : 0,
            is_own_code ? thread->mask : mask_during_calls(thread), &thread->path),
    };
    uint64_t address = remote_push(thread, &aligned, sizeof aligned);
    return address ? address + sizeof aligned.alignment : 0;
}

static bool prepare(struct remote_thread *thread, struct remote_call call,
                    struct user_regs_struct *registers)
{
    *registers = thread->resumes[0];
    registers->rip = call.function;
    registers->rdi = call.arguments[0];
    registers->rsi = call.arguments[1];
    registers->rdx = call.arguments[2];
    registers->rcx = call.arguments[3];
    registers->r8 = call.arguments[4];
    registers->r9 = call.arguments[5];
    registers->rax = 0;
    registers->eflags &= ~(uint64_t)DIRECTION_FLAG;
    registers->rsp = thread->is_lost ? 0 : push_frame(thread);
    return registers->rsp != 0;
}

/* One of our own call is of no use, and its handler would end the thread's wait. */
static bool is_sample(const siginfo_t *signal)
{
    return signal->si_code == SI_TIMER ||
           (signal->si_fd == EVENT_DESCRIPTOR &&
            (signal->si_code == POLL_IN || signal->si_code == POLL_HUP));
}

/* Whether the function has returned, and the keeper has left its result on the stack. */
static bool is_past_keeper(pid_t tid, uint64_t frame)
{
    struct user_regs_struct now;
    return trace_get_registers(tid, &now) &&
           now.rsp > frame + offsetof(struct signal_frame, steps) &&
           now.rsp < frame + sizeof(struct signal_frame);
}

/* For a thread that has stopped for RETURN_SIGNAL. */
static void take_signal(struct remote_thread *thread, bool has_returned)
{
    siginfo_t signal;
    if (ptrace(PTRACE_GETSIGINFO, thread->found.tid, 0, &signal) != 0)
        return;
    if (!is_sample(&signal) && (!has_returned || signal.si_code != SI_TKILL))
        thread->held = signal;
    /* Once the stop is collected, the kernel no longer delivers its signal if we die. */
    waitid(P_PID, (id_t)thread->found.tid, &signal, WSTOPPED | WNOHANG | __WALL);
}

/* Runs a prepared call, and leaves the thread stopped on its return path. The result lies below the
 * stack pointer, where a handler's frame would go, so it is read before any signal is let in. */
static bool run(struct remote_thread *thread, const struct user_regs_struct *start,
                uint64_t *result)
{
    pid_t tid = thread->found.tid;
    uint64_t deadline = clock_now() + CALL_PATIENCE, mask = mask_during_calls(thread);
    uint64_t kept = start->rsp + sizeof(uint64_t) - thread->path.result_depth;
    bool wants_result = result, is_unreadable = false;
    if (thread->is_lost || !trace_set_registers(tid, start))
        return false;
    if (!thread->is_diverted)
        ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask);
    thread->is_diverted = true;

    for (int signal = 0; !thread->is_lost;) {
        uint64_t now = clock_now();
        ptrace(PTRACE_CONT, tid, 0, (long)signal);
        struct trace_stop stop = trace_wait(tid, deadline > now ? deadline - now : 0);
        bool has_returned = stop.signal && is_past_keeper(tid, start->rsp);
        if (has_returned && wants_result) {
            is_unreadable = !memory_read_now(thread->memory, kept, result, sizeof *result);
            wants_result = false;
        }
        if (stop.signal == RETURN_SIGNAL) {
            take_signal(thread, has_returned);
            if (has_returned)
                return !is_unreadable;
        }
        signal = stop.signal == RETURN_SIGNAL ? 0 : stop.signal;
        thread->lost_restart |= signal && signal != SIGSTOP; /* as any handler's return does */
        thread->is_lost = stop.event == TRACE_PENDING || stop.event == TRACE_GONE;
    }
    return false;
}

bool remote_call(struct remote_thread *thread, struct remote_call call, uint64_t *result)
{
    struct user_regs_struct start;
    return prepare(thread, call, &start) && run(thread, &start, result);
}

bool remote_defer(struct remote_thread *thread, struct remote_call call)
{
    if (!thread->is_diverted || thread->deferred == REMOTE_MAX_DEFERRED ||
        !prepare(thread, call, &thread->resumes[thread->deferred + 1]))
        return false;
    thread->deferred++;
    uint64_t frame = push_frame(thread);
    struct user_regs_struct waiting = thread->resumes[0];
    waiting.rip = thread->path.restorer;
    waiting.rsp = frame + offsetof(struct signal_frame, flags);
    return frame && trace_set_registers(thread->found.tid, &waiting);
}

/* The thread is stopped in the kernel's signal code, as it was found. So the kernel decides as it
 * would have: to go on with an interrupted wait, or to end it for a signal that has come since. */
static void restore(struct remote_thread *thread)
{
    pid_t tid = thread->found.tid;
    struct user_regs_struct found = thread->found.registers;
    if (thread->lost_restart && inject_is_restarting(&found) &&
        (int64_t)found.rax == RESTART_WITH_RECORD) {
        found.orig_rax = thread->resumes[0].rax;
        found.rax = (uint64_t)RESTART_UNLESS_HANDLED;
    }
    /* The registers come last: until then, the thread could still restore itself. */
    vectors_set(tid, &thread->vectors);
    ptrace(PTRACE_SETSIGMASK, tid, sizeof thread->mask, &thread->mask);
    trace_set_registers(tid, &found);
    if (thread->held.si_signo)
        ptrace(PTRACE_SETSIGINFO, tid, 0, &thread->held);
}

bool remote_end(struct remote_thread *thread)
{
    while (thread->deferred && run(thread, &thread->resumes[thread->deferred], NULL))
        thread->deferred--;
    if (thread->is_diverted && !thread->is_lost && !thread->deferred)
        restore(thread);
    return !thread->is_lost && trace_detach(thread->found.tid, thread->held.si_signo);
}
