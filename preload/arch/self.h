/* What the library does on the CPU that it runs on, and C cannot say. All async-signal-safe.
 *
 * Beside the functions below, each self_*.h defines:
 *
 *   JUMPING_HOOK(name)     a hook that leaves no frame. It calls before_NAME, and jumps to the
 *                          address which that returns, with its own first two arguments and its
 *                          caller's return address in place
 *   CPU_AUDIT_ARCH         the CPU, to a seccomp filter
 *   CPU_CALL_ACCESS, CPU_CALL_ALARM, CPU_CALL_POLL, CPU_CALL_READLINK
 *                          the system calls behind those functions, for which not every CPU has one
 *                          of the same name
 *   CPU_RELOCATION_CALL    the relocation of an import slot that may be filled lazily
 *   CPU_RELOCATION_ADDRESS that of one which is filled on loading
 *   CPU_STEPS              how many steps are worth their cost in a calibration
 *   CPU_CONTEXT_REGISTERS, CPU_CONTEXT_REGISTERS_SIZE
 *                          where a ucontext_t holds all of enum cpu_register, and nothing else */
#pragma once

#include "preload/arch/arch.h"

/* Goes through neither the C library nor a hook. Returns a negative error number on failure, and
 * leaves errno alone. */
static inline long kernel_call(long number, long a, long b, long c, long d, long e, long f);

static inline uint64_t cpu_thread_pointer(void);

/* Whether a signal's context alone shows that the thread was in user code. */
static inline bool cpu_proves_user_code(const ucontext_t *context);

/* Stores what an unwinder needs of the calling function's registers, by enum cpu_register. */
static inline __attribute__((always_inline)) void cpu_capture(uint64_t *values);

#pragma GCC visibility push(hidden)

/* False if it can be shown, with system calls if need be, that the thread was in user code. */
bool cpu_may_be_in_kernel(const ucontext_t *context);

/* From the first on, the process's only thread gets SIGTRAP after each instruction, or after a
 * short while where the CPU cannot step. Each time the handler calls one of the other two. The
 * second says whether the thread has moved. */
bool cpu_start_stepping(void);
bool cpu_keep_stepping(const ucontext_t *context);
void cpu_stop_stepping(ucontext_t *context);

void cpu_call_on_stack(void *argument, void (*function)(void *argument), void *top);

/* Reads that may fault. A handler that finds the thread at or after guarded_copy and before
 * guarded_failed moves it to the latter, and the read returns false. The first argument
 * lets memory_read and memory_holds jump here. */
bool guarded_copy(const void *unused, uint64_t address, void *out, size_t size);
extern const char guarded_failed[];

/* Of so many pairs of an address and a value, how many from the first have that value there. After
 * a fault, 0. */
size_t guarded_compare(const void *unused, const void *pairs, size_t count);

#pragma GCC visibility pop

#include ARCH_HEADER(self)
