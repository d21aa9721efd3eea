#include "preload/walk/luajit/jit.h"

#include "preload/walk/hash.h"

enum {
    MAX_BUILTIN_FRAMES = 16,
    KIND_TO_HASH = 3,     /* in a string; since 2020 that is drawn anew in each VM */
    CODE_RANGE_SIZE = 16, /* newer builds keep a range of addresses after the code areas */
};

void (*luajit_jit_listener)(struct walk *walk, struct jit_record *record);

static bool read_areas(const struct luajit *vm, uint64_t end, struct luajit_code_areas *areas)
{
    return memory_read(vm->memory, end - sizeof *areas, areas, sizeof *areas) && areas->newest &&
           areas->newest <= areas->bottom && areas->bottom <= areas->top &&
           areas->top - areas->newest <= areas->size && areas->size <= areas->total_size &&
           areas->total_size <= UINT32_MAX;
}

bool luajit_jit_read_vm(const struct luajit *vm, uint64_t global, struct jit_vm *out)
{
    const struct luajit_compiler *at = &vm->facts->compiler;
    struct luajit_recorder recorder;
    struct luajit_traces traces;
    struct luajit_code_areas areas;
    uint64_t string, random;
    /* A build without the compiler is like one that has it off. */
    *out = (struct jit_vm){.identity = global, .is_known = !vm->facts->traces};
    if (!at->attempt || !luajit_read_reference(vm, global + at->lasting_string, &string) ||
        !memory_u64(vm->memory, string + LUAJIT_WIDTH(vm, kind) + KIND_TO_HASH, &random) ||
        !memory_read(vm->memory, global + at->recorder, &recorder, sizeof recorder) ||
        !memory_read(vm->memory, global + vm->facts->traces, &traces, sizeof traces) ||
        !memory_u32(vm->memory, global + at->max_traces, &out->max_traces) ||
        !memory_u32(vm->memory, global + at->max_code, &out->max_code_kilobytes))
        return false;
    out->is_known = true;
    out->identity = hash_word(global, random);
    out->is_on = (recorder.flags & LUAJIT_JIT_ON) != 0;
    out->traces = traces.first_free ? traces.first_free - 1 : 0;
    out->has_all_slots = traces.count > out->max_traces;
    if (read_areas(vm, global + at->error_detail, &areas) ||
        read_areas(vm, global + at->error_detail - CODE_RANGE_SIZE, &areas)) {
        out->code_bytes = areas.total_size - (areas.top - areas.newest);
        out->has_all_code = areas.total_size + areas.size > out->max_code_kilobytes * 1024ull;
    }
    return true;
}

struct jit_place luajit_jit_place(const struct luajit *vm, const struct luajit_function *function,
                                  uint64_t instruction)
{
    const struct luajit_proto *proto = &function->proto;
    struct chunk chunk;
    chunk_read(vm->memory, luajit_text(vm, proto->chunk), &chunk);
    uint64_t key = hash_bytes(RECORD_JIT, chunk.text, chunk.size);
    key = hash_word(hash_word(key, (uint32_t)proto->first_line), (uint32_t)proto->line_count);
    /* One-liners share a line, and stripped code has none. */
    key =
        hash_word(hash_word(key, proto->size), proto->line_count ? 0 : function->closure.code) | 1;
    if (!names_known(vm->walk, key)) {
        struct name name = name_with_text(key, LANGUAGE_LUA, "");
        name.line = (uint32_t)proto->first_line;
        chunk_describe(&chunk, &name);
        name.flags = 0;
        names_define(vm->walk, &name);
    }
    return (struct jit_place){key,
                              instruction == function->closure.code
                                  ? (uint32_t)proto->first_line
                                  : luajit_line(vm, function, instruction + LUAJIT_INSTRUCTION)};
}

enum jit_reason luajit_jit_reason(const struct luajit *vm, uint64_t number)
{
    return vm->facts->compiler.has_usual_reasons && number < JIT_REASON_FOREIGN
               ? (enum jit_reason)number
               : JIT_REASON_FOREIGN;
}

bool luajit_jit_find_penalty(const struct luajit *vm, const uint8_t *penalties,
                             uint64_t instruction, uint16_t *number)
{
    for (unsigned i = 0; i < LUAJIT_PENALTIES; i++, penalties += LUAJIT_WIDTH(vm, penalty_size)) {
        *number = bytes_u16(penalties, LUAJIT_WIDTH(vm, reference) + sizeof(uint16_t));
        if (luajit_reference(vm, bytes_u64(penalties, 0)) == instruction)
            return true;
    }
    return false;
}

enum jit_origin luajit_jit_origin(const struct luajit *vm, uint8_t opcode)
{
    if (opcode >= vm->facts->first_header)
        return JIT_FROM_ENTRY;
    if (opcode == LUAJIT_OP_JUMP)
        return JIT_FROM_BRANCH;
    if (opcode >= LUAJIT_OP_FOR_LOOP || opcode == LUAJIT_OP_NEXT)
        return JIT_FROM_LOOP;
    return opcode <= LUAJIT_OP_ITERATE ? JIT_FROM_CALL : JIT_FROM_RETURN;
}

enum jit_construct luajit_jit_construct(uint8_t opcode)
{
    switch (opcode) {
    case LUAJIT_OP_CLOSURE:
        return JIT_CLOSURE;
    case LUAJIT_OP_CLOSE:
        return JIT_CLOSE_UPVALUES;
    case LUAJIT_OP_VARARGS:
        return JIT_VARARGS;
    case LUAJIT_OP_NEXT:
    case LUAJIT_OP_CHECK_NEXT:
        return JIT_PAIRS;
    case LUAJIT_OP_SET_RESULTS:
        return JIT_TABLE_OF_RESULTS;
    default:
        return JIT_OTHER_CONSTRUCT;
    }
}

bool luajit_jit_find_script(const struct luajit *vm, struct luajit_cursor *cursor)
{
    for (unsigned i = 0; i < MAX_BUILTIN_FRAMES; i++) {
        if (cursor->has_function && luajit_is_lua(&cursor->function) &&
            cursor->function.proto.first_line != LUAJIT_LIBRARY_LINE)
            return true;
        if (cursor->base == cursor->bottom || luajit_cursor_next(vm, cursor) == LUAJIT_LOST)
            return false;
    }
    return false;
}
