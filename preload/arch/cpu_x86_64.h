/* x86-64. Included only by arch.h, which says what each name means. */
#pragma once

enum cpu_register {
    CPU_RAX,
    CPU_RDX,
    CPU_RCX,
    CPU_RBX,
    CPU_RSI,
    CPU_RDI,
    CPU_RBP,
    CPU_RSP,
    CPU_R8,
    CPU_R9,
    CPU_R10,
    CPU_R11,
    CPU_R12,
    CPU_R13,
    CPU_R14,
    CPU_R15,
    CPU_RIP,
    CPU_REGISTER_COUNT,
    CPU_SP = CPU_RSP,
    CPU_FP = CPU_RBP,
    CPU_IP = CPU_RIP,
};

enum saved_register {
    SAVED_RBX,
    SAVED_RBP,
    SAVED_R12,
    SAVED_R13,
    SAVED_R14,
    SAVED_R15,
    SAVED_COUNT,
    SAVED_FP = SAVED_RBP,
};

typedef uint8_t saved_set;

#define CPU_NAME "x86-64"
#define CPU_HAS_LINK_REGISTER 0
#define CPU_SIGNAL_RETURN                                                                          \
    "\x48\xc7\xc0\x0f\0\0\0\x0f\x05" /* mov $SYS_rt_sigreturn, %rax; syscall */

enum {
    CPU_ELF_MACHINE = EM_X86_64,
    CPU_ADDRESS_BITS = 47,
    CPU_MIN_PAGE = 4096,
    CPU_RED_ZONE = 128,
    CPU_CALL_PUSHES = 8,
    CPU_SIGNAL_CONTEXT = 0,
    CPU_NOP_SIZE = 1,
    CPU_STUB_SIZE = 16,
};

static inline unsigned saved_register_number(unsigned saved)
{
    static const uint8_t numbers[SAVED_COUNT] = {CPU_RBX, CPU_RBP, CPU_R12,
                                                 CPU_R13, CPU_R14, CPU_R15};
    return numbers[saved];
}

static inline size_t context_offset(unsigned number)
{
    static const uint8_t places[CPU_REGISTER_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    return offsetof(ucontext_t, uc_mcontext.gregs) + places[number] * sizeof(greg_t);
}

static inline uint64_t cpu_return_address(uint64_t word)
{
    return word;
}

static inline void cpu_relax(void)
{
    __builtin_ia32_pause();
}
