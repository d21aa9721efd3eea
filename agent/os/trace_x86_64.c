#include "agent/os/trace.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

enum {
    RESTART_UNLESS_HANDLED = 514, /* the kernel's ERESTARTNOHAND */
    CALL_IO_URING_ENTER = 426,
    CALL_EPOLL_PWAIT2 = 441,
};

bool trace_get_registers(pid_t tid, struct user_regs_struct *registers)
{
    return ptrace(PTRACE_GETREGS, tid, 0, registers) == 0;
}

bool trace_set_registers(pid_t tid, const struct user_regs_struct *registers)
{
    return ptrace(PTRACE_SETREGS, tid, 0, registers) == 0;
}

struct registers trace_walk_registers(const struct user_regs_struct *registers)
{
    return (struct registers){
        .value = {[CPU_RAX] = registers->rax,
                  [CPU_RDX] = registers->rdx,
                  [CPU_RCX] = registers->rcx,
                  [CPU_RBX] = registers->rbx,
                  [CPU_RSI] = registers->rsi,
                  [CPU_RDI] = registers->rdi,
                  [CPU_RBP] = registers->rbp,
                  [CPU_RSP] = registers->rsp,
                  [CPU_R8] = registers->r8,
                  [CPU_R9] = registers->r9,
                  [CPU_R10] = registers->r10,
                  [CPU_R11] = registers->r11,
                  [CPU_R12] = registers->r12,
                  [CPU_R13] = registers->r13,
                  [CPU_R14] = registers->r14,
                  [CPU_R15] = registers->r15,
                  [CPU_RIP] = registers->rip},
        .known = CPU_ALL_KNOWN,
    };
}

bool trace_undo_interruption(struct user_regs_struct *registers)
{
    /* Those that signal(7) lists as failing after a stop. Each has done nothing when it does. */
    static const unsigned calls[] = {
        SYS_epoll_wait, SYS_epoll_pwait,  CALL_EPOLL_PWAIT2,   SYS_rt_sigtimedwait, SYS_semop,
        SYS_semtimedop, SYS_io_getevents, CALL_IO_URING_ENTER, SYS_accept,          SYS_accept4,
        SYS_connect,    SYS_read,         SYS_readv,           SYS_recvfrom,        SYS_recvmsg,
        SYS_recvmmsg,   SYS_write,        SYS_writev,          SYS_sendto,          SYS_sendmsg,
        SYS_sendmmsg,   SYS_sendfile,     SYS_splice,
    };
    if ((long long)registers->rax != -EINTR)
        return false;
    for (unsigned i = 0; i < sizeof calls / sizeof *calls; i++) {
        if (registers->orig_rax == calls[i]) {
            registers->rax = (unsigned long long)-RESTART_UNLESS_HANDLED;
            return true;
        }
    }
    return false;
}
