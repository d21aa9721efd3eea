/* What the agent needs to know of a CPU, beyond preload/arch/arch.h: the state of a traced thread,
 * how to make it call a function, and a few patterns in machine code.
 *
 * Each cpu_*.h here defines:
 *
 *   struct cpu_raw        the registers as ptrace has them
 *   struct return_path    the code in libc that a called function returns through
 *   CPU_AUDIT_ARCH        as a seccomp filter sees it
 *   CPU_PERF_SP_AND_IP    for a perf event's sample_regs_user; the kernel gives them in that order
 *   CPU_SHADOW_STACK      the text in /proc/PID/status of a thread that has one
 *   CPU_CALL_RESUME       the ptrace request that lets a remote call run
 *   CPU_RETURN_CODE       the si_code of the RETURN_SIGNAL at its end
 *   CPU_FIND_RETURN       for walk.guess_return
 *   CPU_EXIT_CODE(status) the bytes of code that ends the process
 *   CPU_INTERRUPTED_CALLS, CPU_WAITING_CALLS, CPU_HARMLESS_CALLS, CPU_OPENING_CALLS
 *                         what to add, of the system calls that only some CPUs have, to the lists
 *                         in os/trace.c, inject/safe_stop.c and os/confine.c */
#pragma once

#include "preload/arch/arch.h"
#include "preload/walk/walk.h"

#include <signal.h>
#include <sys/types.h>

#include ARCH_HEADER(cpu)

/* All that is known of a blocked thread or a parked goroutine. */
static inline struct registers cpu_registers_at(uint64_t sp, uint64_t ip)
{
    return (struct registers){.value = {[CPU_SP] = sp, [CPU_IP] = ip},
                              .known = UINT64_C(1) << CPU_SP | UINT64_C(1) << CPU_IP};
}

/* A stopped thread's general registers. Change them only through the functions below. */
struct cpu_state {
    struct registers registers; /* as a walk takes them */
    uint64_t thread_pointer;
    long call; /* the system call that it is returning from, or -1 */
    uint64_t arguments[6];
    long result;
    bool has_lost_call; /* the stop has made one fail, and the kernel has kept too little of it */
    struct cpu_raw raw;
};

bool cpu_state_get(pid_t tid, struct cpu_state *state);
bool cpu_state_set(pid_t tid, const struct cpu_state *state);

/* Whether the stop has interrupted a system call that the kernel is going to issue again. */
bool cpu_is_restarting(const struct cpu_state *state);

/* Whether it would do so from its record of a sleep, which a handler's return spoils. */
bool cpu_restarts_from_record(const struct cpu_state *state);

/* Has the kernel issue that call again, with its full timeout, unless a handler runs first. */
void cpu_restart_call(struct cpu_state *state, long call);

/* Which call a restarting thread began with, or -1. A sleep that was interrupted before goes on as
 * restart_syscall, and then only the code still says. */
long cpu_first_call(struct memory *memory, const struct cpu_state *state);

/* The state from which the thread goes on without the kernel's help. One that is restarting issues
 * `first_call` itself. */
struct cpu_state cpu_resumption(const struct cpu_state *state, long first_call);

/* Remote calls. A function that is entered on a signal frame returns through a return_path, which
 * ends in rt_sigreturn. That puts the thread back as the frame describes it, so no tracer is
 * needed. Before that the thread gets RETURN_SIGNAL, from the path itself or from the tracer. */

enum {
    /* Tells a tracer that the function has returned. Ignored by default, and harmless if stray. */
    RETURN_SIGNAL = SIGURG,
    CPU_STACK_ALIGNMENT = 64, /* suits all that is put on a stack */
};

/* The floating-point and vector registers, or a signal frame, in the kernel's layout. */
struct cpu_bytes {
    uint8_t bytes[16 * 1024];
    size_t size;
};

bool cpu_vectors_get(pid_t tid, struct cpu_bytes *vectors);
bool cpu_vectors_set(pid_t tid, const struct cpu_bytes *vectors);

/* The same registers in the form that a signal frame points to. */
void cpu_vectors_for_frame(const struct cpu_bytes *vectors, struct cpu_bytes *framed);

/* `vectors` is an address in the process, or 0 to reset those registers. */
void cpu_signal_frame(const struct cpu_state *state, uint64_t vectors, uint64_t mask,
                      const struct return_path *path, struct cpu_bytes *frame);

/* Where the CPU's frames hold the registers themselves, puts them in. NULL resets them. */
void cpu_embed_vectors(struct cpu_bytes *frame, const struct cpu_bytes *vectors);

struct remote_call {
    uint64_t function;
    uint64_t arguments[6];
};

/* These two change a resumption. `frame` is where the signal frame is in the process. */
void cpu_enter_function(struct cpu_state *state, struct remote_call call, uint64_t frame);
void cpu_enter_sigreturn(struct cpu_state *state, const struct return_path *path, uint64_t frame);

/* After cpu_enter_function, where a return address is passed in a register. */
void cpu_link_return(struct cpu_state *entry, const struct return_path *path);

/* For a thread that is stopped at a system call, if CPU_CALL_RESUME asks for that. True if the
 * function has returned: the thread is then to be resumed with RETURN_SIGNAL. */
bool cpu_catch_return(pid_t tid, const struct cpu_state *entry);

/* For a function that was entered with `entry`: whether it has returned and its result has been
 * stored, and where. That is below the stack pointer, where a handler's frame would go. */
bool cpu_has_returned(const struct cpu_state *entry, const struct cpu_state *now);
uint64_t cpu_result_address(const struct cpu_state *entry, const struct return_path *path);

/* Machine code. */

/* The function called by a direct call that returns to `address`, or 0. */
uint64_t cpu_called_before(struct memory *memory, uint64_t address);

/* The number of the system call that returns to `ip`, if the code says so plainly; else -1. */
long cpu_system_call_before(struct memory *memory, uint64_t ip);

/* The addresses that the code at `start` may use, with false ones among them. `addresses` has room
 * for `size`. Returns how many. */
size_t cpu_data_references(const uint8_t *code, size_t size, uint64_t start, uint64_t *addresses);

/* The frame pointer of a frame that keeps one, which /proc does not show for a blocked thread.
 * Suits walk.guess_frame_pointer. */
bool cpu_find_frame_pointer(struct walk *walk, const struct native_frame *frame, uint64_t *pointer);
