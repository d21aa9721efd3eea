/* x86-64. Included only by cpu.h, which says what each name means. */
#pragma once

#include <asm/perf_regs.h>
#include <linux/audit.h>
#include <sys/syscall.h>
#include <sys/user.h>

struct cpu_raw {
    struct user_regs_struct general;
};

struct cpu_state cpu_state_of(const struct user_regs_struct *raw);

/* In this order. */
struct return_path {
    /* __fentry__, the -pg hook, which does nothing but save registers for a moment. It leaves the
     * function's result on the stack, so far below its stack pointer. */
    uint64_t keeper, result_depth;
    uint64_t result; /* if not 0: the keeper is code that stores at rdi, and this is that word */
    uint64_t set_argument; /* pop %rdi; ret */
    uint64_t raise;        /* RETURN_SIGNAL */
    uint64_t restorer;     /* calls rt_sigreturn */
};

#define CPU_AUDIT_ARCH AUDIT_ARCH_X86_64
#define CPU_PERF_SP_AND_IP (1 << PERF_REG_X86_SP | 1 << PERF_REG_X86_IP)
#define CPU_SHADOW_STACK "\nx86_Thread_features:\tshstk"
#define CPU_CALL_RESUME PTRACE_CONT
#define CPU_RETURN_CODE SI_TKILL
#define CPU_FIND_RETURN NULL

/* mov $SYS_exit_group, %eax; mov $status, %edi; syscall */
#define CPU_EXIT_CODE(status) 0xb8, SYS_exit_group, 0, 0, 0, 0xbf, status, 0, 0, 0, 0x0f, 0x05

#define CPU_INTERRUPTED_CALLS SYS_epoll_wait
#define CPU_WAITING_CALLS SYS_poll, SYS_select, SYS_epoll_wait, SYS_pause
#define CPU_HARMLESS_CALLS                                                                         \
    SYS_dup2, SYS_pipe, SYS_poll, SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_alarm,        \
        SYS_fork, SYS_arch_prctl
#define CPU_OPENING_CALLS(entry) entry(SYS_open, 1)
