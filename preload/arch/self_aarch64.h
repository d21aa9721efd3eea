/* arm64. Included only by self.h, which says what each name means. */
#pragma once

#include <linux/audit.h>
#include <sys/syscall.h>

#define CPU_AUDIT_ARCH AUDIT_ARCH_AARCH64

enum {
    CPU_CALL_ACCESS = SYS_faccessat,
    CPU_CALL_ALARM = SYS_setitimer,
    CPU_CALL_POLL = SYS_ppoll,
    CPU_CALL_READLINK = SYS_readlinkat,
    CPU_RELOCATION_CALL = R_AARCH64_JUMP_SLOT,
    CPU_RELOCATION_ADDRESS = R_AARCH64_GLOB_DAT,
    CPU_CONTEXT_REGISTERS = offsetof(ucontext_t, uc_mcontext.regs),
    CPU_CONTEXT_REGISTERS_SIZE = CPU_REGISTER_COUNT * sizeof(uint64_t),
    CPU_STEPS = 100,
};

/* It begins with `bti c`, and leaves through x16, which such a landing pad admits. */
#define JUMPING_HOOK(name)                                                                         \
    __asm__(".text\n"                                                                              \
            ".balign 4\n"                                                                          \
            ".globl " #name "\n"                                                                   \
            ".type " #name ", %function\n" #name ":\n"                                             \
            "    .cfi_startproc\n"                                                                 \
            "    hint #34\n"                                                                       \
            "    stp x29, x30, [sp, #-32]!\n"                                                      \
            "    .cfi_def_cfa_offset 32\n"                                                         \
            "    .cfi_offset x29, -32\n"                                                           \
            "    .cfi_offset x30, -24\n"                                                           \
            "    mov x29, sp\n"                                                                    \
            "    stp x0, x1, [sp, #16]\n"                                                          \
            "    bl before_" #name "\n"                                                            \
            "    mov x16, x0\n"                                                                    \
            "    ldp x0, x1, [sp, #16]\n"                                                          \
            "    ldp x29, x30, [sp], #32\n"                                                        \
            "    .cfi_def_cfa_offset 0\n"                                                          \
            "    .cfi_restore x29\n"                                                               \
            "    .cfi_restore x30\n"                                                               \
            "    br x16\n"                                                                         \
            "    .cfi_endproc\n"                                                                   \
            ".size " #name ", . - " #name "\n")

static inline long kernel_call(long number, long a, long b, long c, long d, long e, long f)
{
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    /* The kernel changes x8 to go on with a sleep. */
    __asm__ volatile("svc #0"
                     : "+r"(x0), "+r"(x8)
                     : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}

static inline uint64_t cpu_thread_pointer(void)
{
    return (uint64_t)__builtin_thread_pointer();
}

static inline bool cpu_proves_user_code(const ucontext_t *context)
{
    (void)context;
    return false;
}

static inline void cpu_capture(uint64_t *values)
{
    register uint64_t *out __asm__("x0") = values + CPU_X19;
    __asm__ volatile("stp x19, x20, [%0]\n stp x21, x22, [%0, #16]\n stp x23, x24, [%0, #32]\n"
                     "stp x25, x26, [%0, #48]\n stp x27, x28, [%0, #64]\n stp x29, x30, [%0, #80]\n"
                     "mov x16, sp\n adr x17, .\n stp x16, x17, [%0, #96]\n"
                     :
                     : "r"(out)
                     : "x16", "x17", "memory");
}
