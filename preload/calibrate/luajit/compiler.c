#include "preload/calibrate/luajit/compiler.h"

#include "preload/walk/luajit/jit.h"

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
static uint64_t find_instruction(const struct luajit_function *function, enum luajit_opcode opcode)
{
    for (uint64_t i = 0; i < function->proto.code_count; i++)
        if (*(const uint8_t *)(function->closure.code + i * LUAJIT_INSTRUCTION) == opcode)
            return function->closure.code + i * LUAJIT_INSTRUCTION;
    return 0;
}

static bool run_trial(const struct luajit *vm, void *state, script_runner *run, const char *trial,
                      struct luajit_function *function)
{
    return luajit_read_function(vm, (uint64_t)run(state, trial), function) &&
           luajit_is_lua(function);
}

/* The same for a value that is this number, as a double or as an integer. */
static uint16_t find_number(const struct luajit *vm, const uint8_t *global, unsigned from,
                            unsigned to, double number)
{
    for (size_t at = from - from % LUAJIT_SLOT; at + LUAJIT_SLOT <= to; at += LUAJIT_SLOT)
        if (luajit_number(luajit_value(vm, bytes_u64(global, at))) == bytes_u64(&number, 0))
            return (uint16_t)at;
    return 0;
}

static bool find_fields(const struct luajit *vm, const void *state, const uint8_t *global,
                        const struct luajit_function *function, struct luajit_compiler *found)
{
    uint64_t loop = find_instruction(function, LUAJIT_OP_FOR_LOOP);
    const uint32_t limits[] = {MAX_TRACES, MAX_CODE};
    unsigned middle = vm->facts->traces, end = vm->facts->dispatch;
    size_t size = LUAJIT_WIDTH(vm, reference);
    struct luajit_trace attempt;
    uint16_t start = find(global, vm->facts->running, middle, &loop, size);
    if (!loop || !start)
        return false;
    found->attempt = (uint16_t)(start - LUAJIT_WIDTH(vm, trace_start_pc));
    found->recorder = find(global, start, middle, (const void *)&state, sizeof state);
    found->max_traces = find(global, middle, end, &limits[0], sizeof *limits);
    found->max_code = find(global, middle, end, &limits[1], sizeof *limits);
    found->penalties = find(global, found->max_code, end, &loop, size);
    found->error_detail = find_number(vm, global, found->penalties, end, LUAJIT_OP_CLOSURE);
    return found->recorder && found->max_traces && found->max_code && found->penalties &&
           found->error_detail &&
           luajit_read_as(vm, (uint64_t)global + found->attempt, LUAJIT_TRACE, &attempt,
                          sizeof attempt) &&
           attempt.start_proto == luajit_proto_of(vm, function) && !attempt.number;
}

static bool was_penalized(const struct luajit *vm, const uint8_t *penalties,
                          const struct luajit_function *function, enum jit_reason reason)
{
    uint64_t loop = find_instruction(function, LUAJIT_OP_FOR_LOOP);
    uint16_t number;
    return loop && luajit_jit_find_penalty(vm, penalties, loop, &number) && number == reason;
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

void luajit_compiler_learn(const struct luajit *vm, void *state, const uint8_t *global,
                           script_runner *run, struct luajit_facts *facts)
{
    struct luajit_compiler found;
    struct luajit_function function;
    if (!run_trial(vm, state, run, closure_trial, &function) ||
        !find_fields(vm, state, global, &function, &found))
        return;
    const struct luajit_recorder *recorder = (const void *)(global + found.recorder);
    const void *string = run(state, "return '__index'");
    found.lasting_string = string ? find(global, facts->running, found.attempt,
                                         (const void *)&string, LUAJIT_WIDTH(vm, reference))
                                  : 0;
    if (!found.lasting_string || recorder->pc != find_instruction(&function, LUAJIT_OP_CLOSURE) ||
        !follows_switch(state, global, run, &found))
        return;
    found.has_usual_reasons =
        was_penalized(vm, global + found.penalties, &function, JIT_BYTECODE) &&
        run_trial(vm, state, run, unstable_trial, &function) &&
        was_penalized(vm, global + found.penalties, &function, JIT_UNSTABLE_TYPE);
    facts->compiler = found;
}
