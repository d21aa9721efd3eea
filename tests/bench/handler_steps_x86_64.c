/* Single-steps some samples of a profiler's handler. The file named by HANDLER_STEPS gets, for each
 * instruction, its offset in the profiler's library, and after each sample a 0. The kernel's
 * instructions are not counted. */
#include "tests/bench/wrapping.h"

#include <ucontext.h>

enum {
    SETTLING = 300, /* samples */
    SPACING = 16,   /* stepping makes the next few fall due at once, on the same stack */
    TRAP_FLAG = 0x100,
    SYSCALL = 0x050f,
};

static uint64_t library;
static atomic_flag is_taken = ATOMIC_FLAG_INIT; /* one thread is stepped at a time */
static unsigned samples;

/* With SIGTRAP blocked the next step would be fatal. So this does the call's work in its place. */
static void keep_traps_open(ucontext_t *context)
{
    greg_t *registers = context->uc_mcontext.gregs;
    if (*(const uint16_t *)registers[REG_RIP] != SYSCALL ||
        registers[REG_RAX] != SYS_rt_sigprocmask || registers[REG_RDI] == SIG_UNBLOCK ||
        !registers[REG_RSI])
        return;
    uint64_t *mask = (uint64_t *)&context->uc_sigmask, old = *mask;
    uint64_t given = *(const uint64_t *)registers[REG_RSI] & ~(UINT64_C(1) << (SIGTRAP - 1));
    *mask = registers[REG_RDI] == SIG_BLOCK ? old | given : given;
    if (registers[REG_RDX])
        *(uint64_t *)registers[REG_RDX] = old;
    registers[REG_RAX] = 0;
    registers[REG_RIP] += 2;
}

static void on_trap(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    uint64_t offset = (uint64_t)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] - library;
    put_word(offset < UINT32_MAX ? (uint32_t)offset : UINT32_MAX);
    keep_traps_open(context);
}

static __attribute__((noinline)) void step(int number, siginfo_t *info, void *context)
{
    uint64_t trap = 1 << (SIGTRAP - 1);
    real_syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &trap, NULL, sizeof trap);
    __asm__ volatile("pushf\n orw %0, (%%rsp)\n popf" : : "i"(TRAP_FLAG) : "memory");
    handler(number, info, context);
    __asm__ volatile("pushf\n andw %0, (%%rsp)\n popf" : : "i"(~TRAP_FLAG) : "memory");
}

/* One of the timer's signals in each round, and the round's last sample. */
static void stepped(int number, siginfo_t *info, void *context)
{
    static bool has_timer;
    if (atomic_flag_test_and_set(&is_taken)) {
        handler(number, info, context);
        return;
    }
    bool is_sample = ends_sample(number, info);
    samples += is_sample;
    bool is_chosen =
        samples > SETTLING &&
        (is_sample ? samples % SPACING == 0 : !has_timer && samples % SPACING >= SPACING / 2);
    (is_chosen ? step : handler)(number, info, context);
    if (is_chosen)
        has_timer = !is_sample;
    if (is_chosen && is_sample)
        put_word(0);
    atomic_flag_clear(&is_taken);
}

__attribute__((constructor)) static void start(void)
{
    Dl_info place;
    if (!wrap(getenv("HANDLER_STEPS"), stepped) || !dladdr((void *)handler, &place))
        return;
    library = (uint64_t)place.dli_fbase;
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL);
}
