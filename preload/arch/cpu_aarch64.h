/* arm64. Included only by arch.h, which says what each name means. */
#pragma once

enum cpu_register {
    CPU_X0,
    CPU_X1,
    CPU_X8 = 8, /* the number of a system call */
    CPU_X16 = 16,
    CPU_X17,
    CPU_X19 = 19,
    CPU_X29 = 29,
    CPU_X30,
    CPU_SP,
    CPU_IP,
    CPU_REGISTER_COUNT,
    CPU_FP = CPU_X29,
    CPU_LINK = CPU_X30,
};

enum saved_register {
    SAVED_X19,
    SAVED_X20,
    SAVED_X21,
    SAVED_X22,
    SAVED_X23,
    SAVED_X24,
    SAVED_X25,
    SAVED_X26,
    SAVED_X27,
    SAVED_X28,
    SAVED_X29,
    SAVED_COUNT,
    SAVED_FP = SAVED_X29,
};

typedef uint16_t saved_set;

#define CPU_NAME "arm64"
#define CPU_HAS_LINK_REGISTER 1
#define CPU_SIGNAL_RETURN "\x68\x11\x80\xd2\x01\0\0\xd4" /* mov x8, #SYS_rt_sigreturn; svc #0 */

enum {
    CPU_ELF_MACHINE = EM_AARCH64,
    CPU_ADDRESS_BITS = 48,
    CPU_MIN_PAGE = 4096,
    CPU_RED_ZONE = 128, /* C has none, but Go keeps a word there, and a walk reads a little more */
    CPU_CALL_PUSHES = 0,
    CPU_SIGNAL_CONTEXT = 128, /* after the siginfo_t */
    CPU_NOP_SIZE = 4,
    CPU_STUB_SIZE = 16,
};

static inline unsigned saved_register_number(unsigned saved)
{
    return CPU_X19 + saved;
}

/* sp and pc follow x30. */
static inline size_t context_offset(unsigned number)
{
    return offsetof(ucontext_t, uc_mcontext.regs) + number * sizeof(uint64_t);
}

/* xpaclri needs no key, so it serves for another process's addresses too. Older CPUs skip it. */
static inline uint64_t cpu_return_address(uint64_t word)
{
    register uint64_t link __asm__("x30") = word;
    __asm__("hint #7" : "+r"(link));
    return link;
}

static inline void cpu_relax(void)
{
    __asm__ volatile("isb"); /* unlike yield, it takes some time */
}
