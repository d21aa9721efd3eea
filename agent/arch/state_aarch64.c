/* A stopped thread's registers, and the restarting of its system call.
 *
 * Before it stops a thread, the kernel forgets its call. It has already moved the pc back onto one
 * that it means to issue again, and has overwritten the first argument of one that is over. */
#include "agent/arch/cpu.h"

#include "preload/arch/instructions_aarch64.h"

#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

enum {
    NOTE_TLS = 0x401,
    NOTE_SYSTEM_CALL = 0x404,
};

static bool transfer(bool sets, pid_t tid, long note, const void *bytes, size_t size)
{
    struct iovec span = {(void *)bytes, size};
    return ptrace(sets ? PTRACE_SETREGSET : PTRACE_GETREGSET, tid, note, &span) == 0;
}

bool cpu_general_get(pid_t tid, struct cpu_general *general)
{
    *general = (struct cpu_general){0};
    return transfer(false, tid, NT_PRSTATUS, general, sizeof *general);
}

bool cpu_general_set(pid_t tid, const struct cpu_general *general)
{
    return transfer(true, tid, NT_PRSTATUS, general, sizeof *general);
}

long cpu_noted_call(pid_t tid)
{
    int call = -1;
    transfer(false, tid, NOTE_SYSTEM_CALL, &call, sizeof call);
    return call;
}

bool cpu_note_call(pid_t tid, long call)
{
    return transfer(true, tid, NOTE_SYSTEM_CALL, &(int){(int)call}, sizeof(int));
}

struct cpu_state cpu_state_of(const struct cpu_general *general)
{
    struct cpu_state state = {
        .registers.known = CPU_ALL_KNOWN, .call = -1, .raw.general = *general};
    memcpy(state.registers.value, general->values, sizeof general->values);
    memcpy(state.arguments, general->values, sizeof state.arguments);
    return state;
}

static bool is_system_call(pid_t tid, uint64_t address)
{
    uint64_t word = (uint64_t)ptrace(PTRACE_PEEKDATA, tid, address / 8 * 8, 0);
    return (uint32_t)(word >> address % 8 * 8) == A64_SYSTEM_CALL;
}

/* A thread that is only about to make its call counts as restarting it. */
bool cpu_state_get(pid_t tid, struct cpu_state *state)
{
    struct cpu_general general;
    if (!cpu_general_get(tid, &general))
        return false;
    *state = cpu_state_of(&general);
    transfer(false, tid, NOTE_TLS, &state->thread_pointer, sizeof state->thread_pointer);
    long call = (int)general.values[CPU_X8];
    if (is_system_call(tid, general.values[CPU_IP])) {
        state->raw.is_restarting = true;
        state->call = call;
    } else if (is_system_call(tid, general.values[CPU_IP] - A64_SIZE)) {
        state->result = (long)general.values[CPU_X0];
        state->has_lost_call = state->result == -EINTR && !cpu_recover_argument(tid, state, call);
        state->call = state->has_lost_call ? -1 : call;
    }
    return true;
}

bool cpu_state_set(pid_t tid, const struct cpu_state *state)
{
    return cpu_general_set(tid, &state->raw.general) &&
           cpu_note_call(tid, cpu_is_restarting(state) ? state->call : -1);
}

bool cpu_is_restarting(const struct cpu_state *state)
{
    return state->raw.is_restarting;
}

/* restart_settle has seen to it that the call has this number if the kernel has a record. */
bool cpu_restarts_from_record(const struct cpu_state *state)
{
    return cpu_is_restarting(state) && state->call == SYS_restart_syscall;
}

void cpu_restart_call(struct cpu_state *state, long call)
{
    struct cpu_general *general = &state->raw.general;
    general->values[CPU_IP] -= cpu_is_restarting(state) ? 0 : A64_SIZE;
    general->values[CPU_X0] = state->arguments[0];
    general->values[CPU_X8] = (uint64_t)call;
    memcpy(state->registers.value, general->values, sizeof general->values);
    state->raw.is_restarting = true;
    state->call = call;
    state->result = 0;
}

/* Only three calls keep a record, and their arguments nearly always tell them apart. */
long cpu_first_call(struct memory *memory, const struct cpu_state *state)
{
    const uint64_t *arguments = state->arguments;
    if (state->call != SYS_restart_syscall)
        return state->call;
    if (!memory_is_pointer(arguments[0] / 8 * 8))
        return SYS_clock_nanosleep;
    if (memory_is_pointer(arguments[1]))
        return SYS_nanosleep;
    if (arguments[1])
        return SYS_futex;
    long call = cpu_system_call_before(memory, state->registers.value[CPU_IP] + A64_SIZE);
    return call == SYS_nanosleep || call == SYS_futex ? call : -1;
}

struct cpu_state cpu_resumption(const struct cpu_state *state, long first_call)
{
    struct cpu_general general = state->raw.general;
    if (cpu_is_restarting(state))
        general.values[CPU_X8] = (uint64_t)first_call;
    return cpu_state_of(&general);
}
