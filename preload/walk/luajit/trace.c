#include "preload/walk/luajit/trace.h"

#include "preload/walk/hash.h"

enum {
    MAX_CONSTANTS = 1024,
    CALL_REACH = 24, /* an FFI call asks for a snapshot, so it is not far ahead of one */
};

bool luajit_read_trace(const struct luajit *vm, uint64_t global, uint32_t number,
                       struct luajit_trace *trace)
{
    struct luajit_traces traces;
    uint64_t object;
    if (!memory_read(vm->memory, global + vm->facts->traces, &traces, sizeof traces) ||
        number >= traces.count ||
        !luajit_read_reference(vm, traces.array + number * LUAJIT_WIDTH(vm, reference), &object) ||
        !luajit_read(vm, object, LUAJIT_TRACE, trace, sizeof *trace))
        return false;
    luajit_mend_trace(trace);
    return true;
}

bool luajit_has_markers(const struct luajit *vm, uint64_t global)
{
    uint32_t mode;
    return vm->facts->markers && memory_u32(vm->memory, global + vm->facts->markers, &mode) &&
           mode == LUAJIT_MARK_LINES;
}

static __attribute__((cold, noinline)) bool has_other_function(const struct luajit *vm,
                                                               const struct luajit_trace *trace)
{
    struct luajit_ir constant;
    struct luajit_function function;
    uint64_t object;
    for (uint32_t at = trace->first_constant;
         at < LUAJIT_FIRST_NON_CONSTANT && at - trace->first_constant < MAX_CONSTANTS &&
         memory_read(vm->memory, trace->instructions + at * sizeof constant, &constant,
                     sizeof constant);
         at++) {
        unsigned kind = constant.type & LUAJIT_IR_TYPE_MASK;
        if (constant.opcode != LUAJIT_IR_OBJECT ||
            !luajit_read_reference(vm, luajit_constant_at(vm, trace->instructions, at), &object))
            continue;
        if (kind == LUAJIT_PROTO && object != trace->start_proto)
            return true;
        if (kind == LUAJIT_FUNCTION && luajit_read_function(vm, object, &function) &&
            luajit_is_lua(&function) && luajit_proto_of(vm, &function) != trace->start_proto)
            return true;
    }
    return false;
}

/* A note is a digest of the trace, with the answer in its lowest bit. */
bool luajit_trace_inlines(const struct luajit *vm, const struct luajit_trace *trace)
{
    uint64_t digest = hash_word(hash_word(trace->code, trace->code_size), trace->start_pc);
    uint64_t *note = &luajit_notes(vm)[LUAJIT_NOTE_TRACES + (digest >> 32) % LUAJIT_NOTE_TRACES];
    if (*note >> 1 != digest >> 1)
        *note = (digest & ~1ull) | has_other_function(vm, trace);
    return *note & 1;
}

/* A call of LuaJIT's own names its helper by a number, and one of the FFI by a reference. */
bool luajit_trace_calls_ffi(const struct luajit *vm, const struct luajit_trace *trace,
                            const struct luajit_snapshot *from, const struct luajit_snapshot *to)
{
    struct luajit_ir code[CALL_REACH];
    size_t count = (uint16_t)(to->first_instruction - from->first_instruction);
    count = count < CALL_REACH ? count : CALL_REACH;
    if (!count || !memory_read(vm->memory,
                               trace->instructions + (to->first_instruction - count) * sizeof *code,
                               code, count * sizeof *code))
        return false;
    while (count--)
        if (code[count].opcode >= LUAJIT_IR_FIRST_CALL)
            return code[count].second >= trace->first_constant;
    return false;
}
