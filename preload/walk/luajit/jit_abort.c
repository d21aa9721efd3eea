/* The compiler runs under a protected C frame, and gives up by throwing the reason's number. */
#include "preload/walk/luajit/jit.h"

#include "preload/walk/luajit/cframe.h"
#include "preload/walk/luajit/name.h"

enum {
    CFRAME_REACH = 32 * 1024,
};

/* A second protected frame is that of a pass which may try again, or else throws once more. */
static bool ends_trace(const struct luajit *vm, uint64_t address)
{
    struct luajit_cframe inner, outer;
    return luajit_read_cframe(vm, address, &inner) && inner.results < 0 &&
           luajit_read_cframe(vm, inner.previous & ~(uint64_t)LUAJIT_CFRAME_BITS, &outer) &&
           outer.results >= 0;
}

static bool read_thrown_number(const struct luajit *vm, const struct luajit_state *state,
                               uint64_t *number)
{
    union {
        uint64_t bits;
        double real;
    } value;
    if (!luajit_read_value(vm, state->top - LUAJIT_SLOT, &value.bits))
        return false;
    value.bits = luajit_number(value.bits);
    bool is_reason = value.real >= 0 && value.real <= UINT8_MAX;
    *number = is_reason ? (uint64_t)value.real : 0;
    return is_reason;
}

/* In a builtin, the script's call of it is to blame. */
static void find_culprit(struct luajit *vm, const struct luajit_state *state, uint64_t instruction,
                         struct jit_record *record)
{
    struct luajit_cursor top, script;
    uint8_t opcode;
    luajit_cursor_open(vm, &top, state);
    if (!luajit_cursor_load(vm, &top, state->base, 0))
        return;
    if (top.has_function && luajit_holds_pc(&top.function, instruction))
        top.pc = instruction + LUAJIT_INSTRUCTION;
    if (record->reason == JIT_BYTECODE && memory_u8(vm->memory, instruction, &opcode))
        record->construct = (uint8_t)luajit_jit_construct(opcode);
    script = top;
    if (luajit_jit_find_script(vm, &script) && script.pc)
        record->culprit = luajit_jit_place(vm, &script.function, script.pc - LUAJIT_INSTRUCTION);
    if (top.has_function && script.base != top.base)
        record->frame = frame_named(luajit_frame(vm, &top).key, 0);
}

void luajit_jit_catch(struct luajit *vm, uint64_t sp)
{
    const struct luajit_compiler *at = &vm->facts->compiler;
    struct jit_record record = {.event = JIT_ABORT};
    struct luajit_state state;
    struct luajit_trace attempt;
    struct luajit_recorder recorder;
    struct luajit_function first;
    uint64_t cframe = luajit_cframe_scan(vm, sp, sp + CFRAME_REACH, &state), number;
    if (!cframe || !ends_trace(vm, cframe) || !read_thrown_number(vm, &state, &number) ||
        !luajit_jit_read_vm(vm, state.global, &record.vm) ||
        !luajit_read_as(vm, state.global + at->attempt, LUAJIT_TRACE, &attempt, sizeof attempt) ||
        !memory_read(vm->memory, state.global + at->recorder, &recorder, sizeof recorder) ||
        !attempt.number)
        return;
    record.reason = (uint8_t)luajit_jit_reason(vm, number);
    if (record.reason == JIT_NEXT_CODE_AREA) /* the same trace goes on there */
        return;
    record.origin = (uint8_t)luajit_jit_origin(vm, (uint8_t)attempt.start_instruction);
    if (luajit_function_around(vm, attempt.start_pc + LUAJIT_INSTRUCTION, &first) &&
        first.proto.first_line != LUAJIT_LIBRARY_LINE)
        record.start = luajit_jit_place(vm, &first, attempt.start_pc);
    find_culprit(vm, &state, recorder.pc, &record);
    luajit_jit_listener(vm->walk, &record);
}
