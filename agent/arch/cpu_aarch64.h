/* arm64. Included only by cpu.h, which says what each name means. */
#pragma once

#include <linux/audit.h>
#include <sys/syscall.h>

/* As NT_PRSTATUS has them: enum cpu_register, and the flags. */
struct cpu_general {
    uint64_t values[CPU_REGISTER_COUNT], flags;
};

struct cpu_raw {
    struct cpu_general general;
    bool is_restarting; /* its pc is on the instruction of its system call */
};

/* The registers of a thread that is in no system call. */
struct cpu_state cpu_state_of(const struct cpu_general *general);

bool cpu_general_get(pid_t tid, struct cpu_general *general);
bool cpu_general_set(pid_t tid, const struct cpu_general *general);

/* The kernel's own note of the system call that a thread is in, which is -1 at a signal's stop.
 * cpu_state_set puts it back for a thread that is restarting, as a mark for trace_detach. */
long cpu_noted_call(pid_t tid);
bool cpu_note_call(pid_t tid, long call);

/* The first is for just before a thread is asked to stop. The second sets `arguments[0]`, in the
 * state of a thread whose call has failed with EINTR. */
void cpu_remember_call(pid_t tid);
bool cpu_recover_argument(pid_t tid, struct cpu_state *state, long call);

/* A return address is signed, so a function cannot be made to return through a chain of others. It
 * returns straight to rt_sigreturn, and the tracer catches it on its way into that call. */
struct return_path {
    uint64_t restorer;
};

#define CPU_AUDIT_ARCH AUDIT_ARCH_AARCH64
#define CPU_PERF_SP_AND_IP (UINT64_C(1) << CPU_SP | UINT64_C(1) << CPU_IP)
#define CPU_SHADOW_STACK "\n\n" /* none: cpu_vectors_get refuses such a thread */
#define CPU_CALL_RESUME PTRACE_SYSCALL
#define CPU_RETURN_CODE SI_KERNEL
#define CPU_FIND_RETURN cpu_find_return

/* bti c; mov x0, #status; mov x8, #SYS_exit_group; svc #0 */
#define CPU_BYTES(word) (word) & 0xff, (word) >> 8 & 0xff, (word) >> 16 & 0xff, (word) >> 24
#define CPU_EXIT_CODE(status)                                                                      \
    CPU_BYTES(0xd503245f), CPU_BYTES(0xd2800000 | (status) << 5),                                  \
        CPU_BYTES(0xd2800008 | SYS_exit_group << 5), CPU_BYTES(0xd4000001)

#define CPU_INTERRUPTED_CALLS
#define CPU_WAITING_CALLS
#define CPU_HARMLESS_CALLS SYS_faccessat, SYS_readlinkat
#define CPU_OPENING_CALLS(entry)

bool cpu_find_return(struct walk *walk, const struct native_frame *frame,
                     struct native_frame *caller);
