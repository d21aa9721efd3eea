/* x86-64. Included only by self.h, which says what each name means. */
#pragma once

#include <linux/audit.h>
#include <sys/syscall.h>

#define CPU_AUDIT_ARCH AUDIT_ARCH_X86_64

enum {
    CPU_CALL_ACCESS = SYS_access,
    CPU_CALL_ALARM = SYS_alarm,
    CPU_CALL_POLL = SYS_poll,
    CPU_CALL_READLINK = SYS_readlink,
    CPU_RELOCATION_CALL = R_X86_64_JUMP_SLOT,
    CPU_RELOCATION_ADDRESS = R_X86_64_GLOB_DAT,
    CPU_CONTEXT_REGISTERS = offsetof(ucontext_t, uc_mcontext.gregs),
    CPU_CONTEXT_REGISTERS_SIZE = (REG_RIP + 1) * sizeof(greg_t),
    CPU_STEPS = 400,
};

#define JUMPING_HOOK(name)                                                                         \
    __asm__(".text\n"                                                                              \
            ".globl " #name "\n"                                                                   \
            ".type " #name ", @function\n" #name ":\n"                                             \
            "    .cfi_startproc\n"                                                                 \
            "    endbr64\n"                                                                        \
            "    sub $24, %rsp\n"                                                                  \
            "    .cfi_adjust_cfa_offset 24\n"                                                      \
            "    mov %rdi, (%rsp)\n"                                                               \
            "    mov %rsi, 8(%rsp)\n"                                                              \
            "    call before_" #name "\n"                                                          \
            "    mov (%rsp), %rdi\n"                                                               \
            "    mov 8(%rsp), %rsi\n"                                                              \
            "    add $24, %rsp\n"                                                                  \
            "    .cfi_adjust_cfa_offset -24\n"                                                     \
            "    jmp *%rax\n"                                                                      \
            "    .cfi_endproc\n"                                                                   \
            ".size " #name ", . - " #name "\n")

static inline long kernel_call(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

static inline uint64_t cpu_thread_pointer(void)
{
    uint64_t pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

/* The instruction `syscall` leaves its return address in rcx, and a fault sets the resume flag. So
 * may an interrupt in the middle of a string instruction. */
static inline bool cpu_proves_user_code(const ucontext_t *context)
{
    const greg_t *registers = context->uc_mcontext.gregs, resume_flag = 1 << 16;
    return registers[REG_RCX] != registers[REG_RIP] && !(registers[REG_EFL] & resume_flag);
}

static inline void cpu_capture(uint64_t *values)
{
    __asm__ volatile("mov %%rbx, %c[rbx](%[out])\n mov %%rbp, %c[rbp](%[out])\n"
                     "mov %%r12, %c[r12](%[out])\n mov %%r13, %c[r12] + 8(%[out])\n"
                     "mov %%r14, %c[r12] + 16(%[out])\n mov %%r15, %c[r12] + 24(%[out])\n"
                     "mov %%rsp, %c[rsp](%[out])\n"
                     "lea (%%rip), %%rax\n mov %%rax, %c[rip](%[out])\n"
                     :
                     : [out] "D"(values), [rbx] "i"(CPU_RBX * 8), [rbp] "i"(CPU_FP * 8),
                       [r12] "i"(CPU_R12 * 8), [rsp] "i"(CPU_SP * 8), [rip] "i"(CPU_IP * 8)
                     : "rax", "memory");
}
