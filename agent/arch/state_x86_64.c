/* A stopped thread's registers, and the restarting of its system call. */
#include "agent/arch/cpu.h"

#include <sys/ptrace.h>

enum {
    /* What the kernel leaves in rax while it is deciding whether to issue a system call again. */
    RESTART_FIRST = -512,
    RESTART_UNLESS_HANDLED = -514,
    RESTART_WITH_RECORD = -516,
    SYSCALL_SIZE = 2,
    MOV_TO_EAX = 0xb8,
    CLEAR_EAX = 0xc031,
    SYSCALL = 0x050f,
    MAX_NUMBER = 1023,
};

struct cpu_state cpu_state_of(const struct user_regs_struct *raw)
{
    return (struct cpu_state){
        .registers = {.value = {[CPU_RAX] = raw->rax,
                                [CPU_RDX] = raw->rdx,
                                [CPU_RCX] = raw->rcx,
                                [CPU_RBX] = raw->rbx,
                                [CPU_RSI] = raw->rsi,
                                [CPU_RDI] = raw->rdi,
                                [CPU_FP] = raw->rbp,
                                [CPU_SP] = raw->rsp,
                                [CPU_R8] = raw->r8,
                                [CPU_R9] = raw->r9,
                                [CPU_R10] = raw->r10,
                                [CPU_R11] = raw->r11,
                                [CPU_R12] = raw->r12,
                                [CPU_R13] = raw->r13,
                                [CPU_R14] = raw->r14,
                                [CPU_R15] = raw->r15,
                                [CPU_IP] = raw->rip},
                      .known = CPU_ALL_KNOWN},
        .thread_pointer = raw->fs_base,
        .call = (long)raw->orig_rax,
        .arguments = {raw->rdi, raw->rsi, raw->rdx, raw->r10, raw->r8, raw->r9},
        .result = (long)raw->rax,
        .raw = {*raw},
    };
}

bool cpu_state_get(pid_t tid, struct cpu_state *state)
{
    struct user_regs_struct raw;
    if (ptrace(PTRACE_GETREGS, tid, 0, &raw) != 0)
        return false;
    *state = cpu_state_of(&raw);
    return true;
}

bool cpu_state_set(pid_t tid, const struct cpu_state *state)
{
    return ptrace(PTRACE_SETREGS, tid, 0, &state->raw.general) == 0;
}

bool cpu_is_restarting(const struct cpu_state *state)
{
    return state->call != -1 && state->result <= RESTART_FIRST &&
           state->result >= RESTART_WITH_RECORD;
}

bool cpu_restarts_from_record(const struct cpu_state *state)
{
    return cpu_is_restarting(state) && state->result == RESTART_WITH_RECORD;
}

void cpu_restart_call(struct cpu_state *state, long call)
{
    struct user_regs_struct raw = state->raw.general;
    raw.orig_rax = (uint64_t)call;
    raw.rax = (uint64_t)RESTART_UNLESS_HANDLED;
    *state = cpu_state_of(&raw);
}

long cpu_first_call(struct memory *memory, const struct cpu_state *state)
{
    uint8_t code[48];
    if (state->call != SYS_restart_syscall)
        return state->call;
    if (!memory_read(memory, state->raw.general.rip - sizeof code, code, sizeof code))
        return -1;
    for (size_t at = sizeof code - SYSCALL_SIZE - sizeof(uint32_t); at > 0; at--) {
        uint32_t number = bytes_u32(code, at);
        if (code[at - 1] == MOV_TO_EAX && (number == SYS_nanosleep || number == SYS_poll ||
                                           number == SYS_clock_nanosleep || number == SYS_futex))
            return number;
    }
    return -1;
}

/* The result of a system call overwrites its number in rax. */
long cpu_system_call_before(struct memory *memory, uint64_t ip)
{
    uint8_t code[7];
    if (!memory_read(memory, ip - sizeof code, code, sizeof code) || bytes_u16(code, 5) != SYSCALL)
        return -1;
    if (code[0] == MOV_TO_EAX && bytes_u32(code, 1) <= MAX_NUMBER)
        return bytes_u32(code, 1);
    return bytes_u16(code, 3) == CLEAR_EAX ? 0 : -1;
}

struct cpu_state cpu_resumption(const struct cpu_state *state, long first_call)
{
    struct user_regs_struct raw = state->raw.general;
    if (cpu_is_restarting(state)) {
        raw.rax = (uint64_t)first_call;
        raw.rip -= SYSCALL_SIZE;
    }
    raw.orig_rax = UINT64_MAX;
    return cpu_state_of(&raw);
}
