/* Finding the register in which luaV_execute keeps the program counter, by steps through an
 * arithmetic loop. No callback can show it: it may be one that calls do not preserve. */
#include "preload/arch/self.h"
#include "preload/calibrate/puc/scratch.h"
#include "preload/loader/next.h"
#include "preload/walk/puc/calls.h"

enum {
    MAX_ROUNDS = 2000,
    MIN_STEPS = 50,
    MIN_VALUES = 4,
    MIN_PERCENT = 75,
};

static const char source[] = "local start, is_done = ...\n"
                             "local x, y = 1, 2\n"
                             "start()\n"
                             "repeat\n"
                             "  for i = 1, 400 do x = x + i y = y - i x = x * 1 y = y + 1 end\n"
                             "until is_done(true)\n";

static struct puc_function loop;
static struct module_function execute;
static volatile unsigned steps;
static unsigned counted, rounds;
static struct {
    unsigned hits;
    uint64_t values; /* a bit for each instruction that it pointed to */
} tallies[CPU_IP];

static void on_step(int number, siginfo_t *info, void *argument)
{
    (void)number, (void)info;
    uint64_t ip = context_register(argument, CPU_IP);
    if (steps + 1 == CPU_STEPS)
        cpu_stop_stepping(argument);
    else if (!cpu_keep_stepping(argument))
        return;
    steps++;
    if (ip < execute.start || ip >= execute.end)
        return;
    counted++;
    for (unsigned i = 0; i < CPU_IP; i++) {
        uint64_t value = context_register(argument, i);
        if (puc_function_holds(&loop, value)) {
            tallies[i].hits++;
            tallies[i].values |= UINT64_C(1) << puc_function_index(&loop, value) % 64;
        }
    }
}

static int start(scratch_state *address)
{
    struct puc_state state;
    struct puc_cursor cursor;
    if (!puc_state_read(&scratch.vm, (uint64_t)address, &state))
        return 0;
    puc_cursor_open(&scratch.vm, &state, &cursor);
    loop = cursor.caller.function;
    rounds = cpu_start_stepping() ? 0 : MAX_ROUNDS;
    return 0;
}

/* Returns its argument, or nothing. */
static int is_done(scratch_state *state)
{
    (void)state;
    return steps >= CPU_STEPS || ++rounds >= MAX_ROUNDS;
}

void stepping_find_pc(void)
{
    struct sigaction action = {.sa_sigaction = on_step, .sa_flags = SA_SIGINFO};
    const struct module *module = scratch.vm.module;
    if (!module_function_at(scratch.vm.memory, module, module->start + scratch.facts->execute,
                            &execute) ||
        NEXT(sigaction)(SIGTRAP, &action, NULL) != 0 ||
        !scratch_run(source, (scratch_function *[]){start, is_done, NULL}) || counted < MIN_STEPS)
        return;
    unsigned best = counted * MIN_PERCENT / 100;
    for (unsigned i = 0; i < CPU_IP; i++) {
        if (tallies[i].hits > best && __builtin_popcountll(tallies[i].values) >= MIN_VALUES) {
            best = tallies[i].hits;
            scratch.facts->pc_register = (uint8_t)(i + 1);
        }
    }
}
