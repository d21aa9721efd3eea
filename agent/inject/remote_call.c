#include "agent/inject/remote_call.h"

#include "agent/os/memory.h"
#include "agent/os/proc.h"
#include "agent/os/transfer.h"
#include "preload/wire/clock.h"
#include "preload/wire/schedule.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define CALL_PATIENCE (20 * SECOND)
#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))
/* The kernel kills a thread that causes one of these while blocking it. */
#define FAULTS                                                                                     \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) |          \
     SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))

enum {
    GET_RSEQ_CONFIGURATION = 0x420f,
    RSEQ_SECTION = 8, /* the offset of rseq_cs in struct rseq */
};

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
           stopped->state.registers.value[CPU_IP] - section.start < section.size;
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

static long first_call_of(struct memory *memory, const struct stopped *stopped)
{
    return stopped->named_call ? stopped->named_call : cpu_first_call(memory, &stopped->state);
}

bool remote_can_resume(struct memory *memory, const struct stopped *stopped)
{
    if (cpu_is_restarting(&stopped->state))
        return first_call_of(memory, stopped) != -1 && !waits_under_wider_mask(stopped->tid);
    return !is_in_restartable_sequence(memory, stopped);
}

uint64_t remote_push(struct remote_thread *thread, const void *bytes, size_t size)
{
    thread->stack = (thread->stack - size) & -(uint64_t)CPU_STACK_ALIGNMENT;
    struct iovec ours = {(void *)bytes, size}, theirs = {(void *)thread->stack, size};
    return transfer_write(thread->found.tid, ours, theirs) == (ssize_t)size ? thread->stack : 0;
}

bool remote_begin(struct remote_thread *thread, const struct stopped *stopped,
                  struct memory *memory, const struct host_libc *libc, uint64_t stack)
{
    long first_call = first_call_of(memory, stopped);
    *thread = (struct remote_thread){
        .found = *stopped,
        .first_call = first_call,
        .memory = memory,
        .libc = libc,
        .stack = stack ? stack : stopped->state.registers.value[CPU_SP] - CPU_RED_ZONE,
        .resumes = {cpu_resumption(&stopped->state, first_call)},
    };
    if (!remote_can_resume(memory, stopped) ||
        ptrace(PTRACE_GETSIGMASK, stopped->tid, sizeof thread->mask, &thread->mask) != 0 ||
        !cpu_vectors_get(stopped->tid, &thread->vectors))
        return false;

    uint64_t word = remote_push(thread, &(uint64_t){0}, sizeof word);
    if (!word)
        return false;
    thread->path = host_libc_return_path(libc, word);
    struct cpu_bytes framed;
    cpu_vectors_for_frame(&thread->vectors, &framed);
    thread->framed_vectors = remote_push(thread, framed.bytes, framed.size);
    return thread->framed_vectors != 0;
}

static uint64_t mask_during_calls(const struct remote_thread *thread)
{
    return (thread->mask | ~(FAULTS | thread->libc->change_of_ids)) & ~SIGNAL_BIT(RETURN_SIGNAL);
}

/* Writes the frame that leads to the last of `resumes`. */
static uint64_t push_frame(struct remote_thread *thread)
{
    bool is_own_code = thread->deferred == 0;
    struct cpu_bytes frame;
    cpu_signal_frame(&thread->resumes[thread->deferred], is_own_code ? thread->framed_vectors : 0,
                     is_own_code ? thread->mask : mask_during_calls(thread), &thread->path, &frame);
    cpu_embed_vectors(&frame, is_own_code ? &thread->vectors : NULL);
    return remote_push(thread, frame.bytes, frame.size);
}

static bool prepare(struct remote_thread *thread, struct remote_call call, struct cpu_state *entry)
{
    uint64_t frame = thread->is_lost ? 0 : push_frame(thread);
    *entry = thread->resumes[0];
    cpu_enter_function(entry, call, frame);
    cpu_link_return(entry, &thread->path);
    return frame != 0;
}

/* One of our own call is of no use, and its handler would end the thread's wait. */
static bool is_sample(const siginfo_t *signal)
{
    return signal->si_code == SI_TIMER ||
           (signal->si_fd == EVENT_DESCRIPTOR &&
            (signal->si_code == POLL_IN || signal->si_code == POLL_HUP));
}

/* For a thread that has stopped for RETURN_SIGNAL. */
static void take_signal(struct remote_thread *thread, bool has_returned)
{
    siginfo_t signal;
    if (ptrace(PTRACE_GETSIGINFO, thread->found.tid, 0, &signal) != 0)
        return;
    if (!is_sample(&signal) && (!has_returned || signal.si_code != CPU_RETURN_CODE))
        thread->held = signal;
    /* Once the stop is collected, the kernel no longer delivers its signal if we die. */
    waitid(P_PID, (id_t)thread->found.tid, &signal, WSTOPPED | WNOHANG | __WALL);
}

/* Runs a prepared call, and leaves the thread stopped on its return path. The result lies below the
 * stack pointer, where a handler's frame would go, so it is read before any signal is let in. */
static bool run(struct remote_thread *thread, const struct cpu_state *start, uint64_t *result)
{
    pid_t tid = thread->found.tid;
    uint64_t deadline = clock_now() + CALL_PATIENCE, mask = mask_during_calls(thread);
    uint64_t kept = cpu_result_address(start, &thread->path);
    bool wants_result = result, is_unreadable = false;
    if (thread->is_lost || !cpu_state_set(tid, start))
        return false;
    if (!thread->is_diverted)
        ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask);
    thread->is_diverted = true;

    for (int signal = 0; !thread->is_lost;) {
        uint64_t now = clock_now();
        ptrace(CPU_CALL_RESUME, tid, 0, (long)signal);
        struct trace_stop stop = trace_wait(tid, deadline > now ? deadline - now : 0);
        struct cpu_state state;
        bool has_returned =
            stop.signal && cpu_state_get(tid, &state) && cpu_has_returned(start, &state);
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
        if (stop.event == TRACE_SYSTEM_CALL && cpu_catch_return(tid, start))
            signal = RETURN_SIGNAL;
        thread->is_lost = stop.event == TRACE_PENDING || stop.event == TRACE_GONE;
    }
    return false;
}

bool remote_call(struct remote_thread *thread, struct remote_call call, uint64_t *result)
{
    struct cpu_state start;
    return prepare(thread, call, &start) && run(thread, &start, result);
}

bool remote_defer(struct remote_thread *thread, struct remote_call call)
{
    if (!thread->is_diverted || thread->deferred == REMOTE_MAX_DEFERRED ||
        !prepare(thread, call, &thread->resumes[thread->deferred + 1]))
        return false;
    thread->deferred++;
    uint64_t frame = push_frame(thread);
    struct cpu_state waiting = thread->resumes[0];
    cpu_enter_sigreturn(&waiting, &thread->path, frame);
    return frame && cpu_state_set(thread->found.tid, &waiting);
}

bool remote_keep_errno(struct remote_thread *thread)
{
    _Static_assert(sizeof(wchar_t) == sizeof(int), "wmemcpy, no indirect function, copies errno");
    uint64_t address, copy;
    int value;
    return remote_call(thread, (struct remote_call){thread->libc->errno_location, {0}}, &address) &&
           memory_read_now(thread->memory, address, &value, sizeof value) &&
           (copy = remote_push(thread, &value, sizeof value)) &&
           remote_defer(thread, (struct remote_call){thread->libc->wmemcpy, {address, copy, 1}});
}

/* The thread is stopped in the kernel's signal code, as it was found. So the kernel decides as it
 * would have: to go on with an interrupted wait, or to end it for a signal that has come since. */
static void restore(struct remote_thread *thread)
{
    pid_t tid = thread->found.tid;
    struct cpu_state found = thread->found.state;
    if (thread->lost_restart && cpu_restarts_from_record(&found))
        cpu_restart_call(&found, thread->first_call);
    /* The registers come last: until then, the thread could still restore itself. */
    cpu_vectors_set(tid, &thread->vectors);
    ptrace(PTRACE_SETSIGMASK, tid, sizeof thread->mask, &thread->mask);
    cpu_state_set(tid, &found);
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
