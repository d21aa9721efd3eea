/* The CPU, as portable code sees it. Everything here is async-signal-safe.
 *
 * Only a file whose name ends in a CPU's, like cpu_x86_64.h, may know that CPU. The build leaves
 * out those of other CPUs. Each cpu_*.h defines:
 *
 *   enum cpu_register     the general registers under their DWARF numbers, of which portable code
 *                         may name CPU_SP, CPU_FP and CPU_IP. CPU_IP is the last
 *   enum saved_register   those that a function keeps for its caller, so that unwinding recovers
 *                         them. Portable code may name SAVED_FP
 *   saved_set             an integer with a bit for each of those
 *   CPU_NAME              for messages
 *   CPU_HAS_LINK_REGISTER 1 if a call leaves its return address in a register, not on the stack
 *   CPU_ELF_MACHINE       the e_machine of programs that can be profiled
 *   CPU_ADDRESS_BITS      the widest addresses that any kernel hands out unasked
 *   CPU_MIN_PAGE          every page size is a multiple. For the real one, ask arch_page_size
 *   CPU_RED_ZONE          the bytes below the stack pointer that a function may use
 *   CPU_CALL_PUSHES       the bytes by which a call moves the stack pointer
 *   CPU_SIGNAL_CONTEXT    from the signal trampoline's stack pointer to the ucontext_t
 *   CPU_SIGNAL_RETURN     the bytes of that trampoline
 *   CPU_NOP_SIZE          the bytes of the shortest instruction
 *   CPU_STUB_SIZE         the bytes of an entry in the procedure linkage table
 *
 * and the functions that are declared below without a body. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/auxv.h>
#include <ucontext.h>

/* `#include ARCH_HEADER(name)` takes this CPU's version of a header in the same folder. */
#define ARCH_QUOTE(text) #text
#if defined(__x86_64__)
#define ARCH_HEADER(stem) ARCH_QUOTE(stem##_x86_64.h)
#elif defined(__aarch64__) && !defined(__AARCH64EB__) && defined(__LP64__)
#define ARCH_HEADER(stem) ARCH_QUOTE(stem##_aarch64.h)
#else
#error "luasamp has not been ported to this CPU"
#endif

/* The enum cpu_register of an enum saved_register. */
static inline unsigned saved_register_number(unsigned saved);

/* Where in a ucontext_t an enum cpu_register is. */
static inline size_t context_offset(unsigned number);

/* A saved return address, less the signature that it may carry. */
static inline uint64_t cpu_return_address(uint64_t word);

/* For each turn of a loop that waits for another thread. */
static inline void cpu_relax(void);

#include ARCH_HEADER(cpu)

#define CPU_ALL_KNOWN ((UINT64_C(1) << CPU_REGISTER_COUNT) - 1)

struct registers {
    uint64_t value[CPU_REGISTER_COUNT];
    uint64_t known; /* a bit for each; a blocked thread shows only CPU_SP and CPU_IP */
};

static inline uint64_t context_register(const ucontext_t *context, unsigned number)
{
    uint64_t value;
    __builtin_memcpy(&value, (const char *)context + context_offset(number), sizeof value);
    return value;
}

static inline void registers_from_context(struct registers *registers, const ucontext_t *context)
{
#pragma GCC unroll 64
    for (unsigned i = 0; i < CPU_REGISTER_COUNT; i++)
        registers->value[i] = context_register(context, i);
    registers->known = CPU_ALL_KNOWN;
}

static inline size_t arch_page_size(void)
{
    return getauxval(AT_PAGESZ);
}
