#include "preload/calibrate/luajit/compiler.h"

#include "preload/wire/jit.h"

#include <string.h>

/* Each trial returns a function in which one trace has aborted: its loop gets hot once. It must
 * call no Lua function, whose counter might happen to be the loop's too. */
#define TRIAL(before, body)                                                                        \
    before " local function trial() local a, b = 1, 'b' for _ = 1, 70 do " body " end end "        \
           "jit.on() trial() jit.off() return trial"

#define MAX_TRACES 12345
#define MAX_CODE 54321
#define TEXT_OF(number) #number
#define LIMITS(traces, code)                                                                       \
    "jit.opt.start('instunroll=0', 'maxtrace=" TEXT_OF(traces) "', 'maxmcode=" TEXT_OF(code) "')"

static const char closure_trial[] = TRIAL(LIMITS(MAX_TRACES, MAX_CODE), "a = function() end");
static const char unstable_trial[] = TRIAL("", "a, b = b, a");

/* The first such value from `from` up to `to`, or 0. */
static uint16_t find(const uint8_t *global, unsigned from, unsigned to, const void *value,
                     size_t size)
{
    for (size_t offset = from / size * size; offset + size <= to; offset += size)
        if (memcmp(global + offset, value, size) == 0)
            return (uint16_t)offset;
    return 0;
}

/* The address of the first instruction with that opcode, or 0. */
static uint64_t find_instruction(const struct luajit_closure *function, enum luajit_opcode opcode)
{
    const struct luajit_proto *proto = (const struct luajit_proto *)function->code - 1;
    for (uint64_t i = 0; i < proto->code_count; i++)
        if (*(const uint8_t *)(function->code + i * LUAJIT_INSTRUCTION) == opcode)
            return function->code + i * LUAJIT_INSTRUCTION;
    return 0;
}

static bool find_fields(const void *state, const uint8_t *global,
                        const struct luajit_closure *function, const struct luajit_facts *facts,
                        struct luajit_compiler *found)
{
    uint64_t loop = find_instruction(function, LUAJIT_OP_FOR_LOOP);
    const double detail = LUAJIT_OP_CLOSURE;
    const uint32_t limits[] = {MAX_TRACES, MAX_CODE};
    unsigned middle = facts->traces, end = facts->dispatch;
    uint16_t start = find(global, facts->running, middle, &loop, sizeof loop);
    if (!loop || !start)
        return false;
    found->attempt = (uint16_t)(start - offsetof(struct luajit_trace, start_pc));
    found->recorder = find(global, start, middle, (const void *)&state, sizeof state);
    found->max_traces = find(global, middle, end, &limits[0], sizeof *limits);
    found->max_code = find(global, middle, end, &limits[1], sizeof *limits);
    found->penalties = find(global, found->max_code, end, &loop, sizeof loop);
    found->error_detail = find(global, found->penalties, end, &detail, sizeof detail);
    const struct luajit_attempt *attempt = (const void *)(global + found->attempt);
    return found->recorder && found->max_traces && found->max_code && found->penalties &&
           found->error_detail &&
           attempt->trace.start_proto == function->code - sizeof(struct luajit_proto) &&
           !attempt->number;
}

static bool was_penalized(const uint8_t *global, const struct luajit_compiler *compiler,
                          const struct luajit_closure *function, enum jit_reason reason)
{
    const struct luajit_penalty *penalties = (const void *)(global + compiler->penalties);
    uint64_t loop = function ? find_instruction(function, LUAJIT_OP_FOR_LOOP) : 0;
    for (unsigned i = 0; loop && i < LUAJIT_PENALTIES; i++)
        if (penalties[i].pc == loop)
            return penalties[i].reason == reason;
    return false;
}

static bool follows_switch(void *state, const uint8_t *global, script_runner *run,
                           const struct luajit_compiler *compiler)
{
    const volatile struct luajit_recorder *recorder = (const void *)(global + compiler->recorder);
    run(state, "jit.on()");
    bool was_on = recorder->flags & LUAJIT_JIT_ON;
    run(state, "jit.off()");
    return was_on && !(recorder->flags & LUAJIT_JIT_ON);
}

void luajit_compiler_learn(void *state, const uint8_t *global, script_runner *run,
                           struct luajit_facts *facts)
{
    struct luajit_compiler found;
    const struct luajit_closure *function = run(state, closure_trial);
    if (!function || !find_fields(state, global, function, facts, &found))
        return;
    const struct luajit_recorder *recorder = (const void *)(global + found.recorder);
    const void *string = run(state, "return '__index'");
    found.lasting_string =
        string ? find(global, facts->running, found.attempt, (const void *)&string, sizeof string)
               : 0;
    if (!found.lasting_string || recorder->pc != find_instruction(function, LUAJIT_OP_CLOSURE) ||
        !follows_switch(state, global, run, &found))
        return;
    found.has_usual_reasons =
        was_penalized(global, &found, function, JIT_BYTECODE) &&
        was_penalized(global, &found, run(state, unstable_trial), JIT_UNSTABLE_TYPE);
    facts->compiler = found;
}
