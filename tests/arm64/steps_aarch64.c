/* Walks a child at every instruction, and compares with the calls that it has been seen to make. An
 * emulator interrupts only between its blocks, so samples never fall inside a prologue. At each
 * system call it also walks from the two registers that a blocked thread shows. */
#include "agent/arch/cpu.h"
#include "agent/observe/process.h"
#include "preload/arch/instructions_aarch64.h"

#include <alloca.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define OWN_FRAME static __attribute__((noinline, used))
#define JUMP_TO_X16 0xd61f0200u
#define JUMP_TO_X17 0xd61f0220u

enum {
    SIGNAL_GAP = 23, /* in steps */
    MAX_DEPTH = 64,
    MAX_STEPS = 11000,
    LOADER_SIZE = 128 << 10,
};

static volatile long sink;

OWN_FRAME long leaf(long value)
{
    return value * sink + 1;
}

OWN_FRAME void with_many_registers(void)
{
    long a = sink, b = sink, c = sink, d = sink, e = sink, f = sink, g = sink, h = sink;
    sink = getppid();
    sink = a * b + c * d + e * f + g * h + leaf(a);
}

OWN_FRAME void with_large_frame(void)
{
    volatile char room[70000];
    room[sink & 1] = 1;
    sink = leaf(room[0]) + syscall(SYS_getuid);
}

OWN_FRAME void with_alloca(size_t size)
{
    volatile char *room = alloca(size);
    room[0] = (char)getegid();
    with_many_registers();
    sink = room[0];
}

OWN_FRAME long ending_in_a_jump(void)
{
    return getgid();
}

OWN_FRAME void called_by_pointer(void)
{
    sink = geteuid();
}

OWN_FRAME void on_signal(int number)
{
    sink = leaf(number);
}

/* Each import is bound on its first call. */
OWN_FRAME void play(void)
{
    void (*volatile pointer)(void) = called_by_pointer;
    struct timespec now;
    with_large_frame();
    with_alloca(100 + (size_t)(sink & 1));
    sink = ending_in_a_jump();
    pointer();
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    nanosleep(&(struct timespec){0}, NULL);
    clock_gettime(CLOCK_MONOTONIC, &now); /* in steps, the vDSO may retry for ever */
}

static struct process *child;
static uint64_t calls[MAX_DEPTH]; /* return addresses, and where a signal came */
static unsigned depth, wrong;

static struct cpu_state step(int signal)
{
    struct cpu_state state;
    int status;
    if (ptrace(PTRACE_SINGLESTEP, child->pid, 0, (long)signal) != 0 ||
        waitpid(child->pid, &status, 0) < 0 || !cpu_state_get(child->pid, &state))
        exit(EXIT_FAILURE);
    return state;
}

/* Returns whether the walk has left a gap for the innermost caller. */
static bool check(const char *kind, struct registers registers)
{
    static union sample_buffer buffer;
    process_walk(child, child->pid, &registers, 0, &buffer.sample);
    const struct walk *walk = process_walk_state(child);
    unsigned expected = depth - (walk->native_gap == 1), same = 0;
    while (same < expected && same + 1 < walk->native_count &&
           walk->native[same + 1].ip == calls[expected - 1 - same])
        same++;
    const struct module *module = walk->native[0].module;
    if ((same < expected || walk->flags & SAMPLE_NATIVE_FAILED) && wrong++ < 20)
        printf("%s at %#" PRIx64 " of %#" PRIx64 ": %u of %u callers are right\n", kind,
               walk->native[0].ip - (module ? module->base : 0), module ? module->base : 0, same,
               expected);
    return walk->native_gap;
}

static struct cpu_state start_child(void)
{
    static const struct settings settings = {.max_depth = SAMPLE_MAX_DEPTH};
    struct error error;
    signal(SIGUSR1, on_signal);
    pid_t pid = fork();
    if (!pid) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        raise(SIGSTOP);
        play();
        _exit(EXIT_SUCCESS);
    }
    waitpid(pid, NULL, 0);
    child = process_open(pid, &(struct observer){resolver_new(), .settings = &settings}, &error);
    if (!child || !process_update(child))
        exit(EXIT_FAILURE);
    struct cpu_state state;
    do
        state = step(0);
    while (state.registers.value[CPU_IP] != (uint64_t)play);
    return state;
}

int main(void)
{
    struct cpu_state state = start_child();
    unsigned steps = 0, signals = 0, blocked = 0, gaps = 0, signed_links = 0;
    uint64_t loader = getauxval(AT_BASE);
    uint32_t last = 0;
    bool is_handling = false;
    calls[depth++] = state.registers.value[CPU_LINK];
    for (unsigned own_steps = 0; depth && depth < MAX_DEPTH - 2 && steps < MAX_STEPS; steps++) {
        const uint64_t *values = state.registers.value, ip = values[CPU_IP];
        uint32_t instruction = *(const uint32_t *)ip;
        /* glibc's table for lazy binding is wrong at its first instruction and at its last. */
        bool is_exempt =
            (ip - loader < LOADER_SIZE && (instruction == JUMP_TO_X16 || last == JUMP_TO_X17));
        if (!is_exempt)
            wrong += check("running", state.registers);
        signed_links += cpu_return_address(values[CPU_LINK]) != values[CPU_LINK];
        if (!is_handling && !is_exempt && ++own_steps % SIGNAL_GAP == 0) {
            is_handling = true, signals++;
            state = step(SIGUSR1);
            calls[depth++] = ip;
            calls[depth++] = state.registers.value[CPU_LINK];
            continue;
        }
        bool ends_handler = instruction == A64_SYSTEM_CALL && is_handling;
        if (instruction == A64_SYSTEM_CALL && !is_handling)
            blocked++, gaps += check("blocked", cpu_registers_at(values[CPU_SP], ip + A64_SIZE));
        if (a64_is_call(instruction) || a64_calls_pointer(instruction))
            calls[depth++] = ip + A64_SIZE;
        depth -= a64_is_return(instruction) || ends_handler;
        is_handling &= !ends_handler;
        last = instruction;
        do /* the kernel may report the step over a system call twice */
            state = step(0);
        while (state.registers.value[CPU_IP] == ip);
    }
    kill(child->pid, SIGKILL);
    printf("steps %u signals %u signed %u blocked %u gaps %u wrong %u\n", steps, signals,
           signed_links, blocked, gaps, wrong);
    return EXIT_SUCCESS;
}
