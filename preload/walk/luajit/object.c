#include "preload/walk/luajit/object.h"

enum {
    SEARCH_PIECE = 256, /* bytes of bytecode read at once */
    SEARCH_PIECES = 1024,
};

bool luajit_read(const struct luajit *vm, uint64_t address, enum luajit_kind kind, void *out,
                 size_t size)
{
    return memory_is_pointer(address) && memory_read(vm->memory, address, out, size) &&
           ((const uint8_t *)out)[offsetof(struct luajit_object, kind)] == kind;
}

static bool read_proto(const struct luajit *vm, struct luajit_function *function)
{
    struct luajit_proto *proto = &function->proto;
    return luajit_read(vm, function->closure.code - sizeof *proto, LUAJIT_PROTO, proto,
                       sizeof *proto) &&
           sizeof *proto + (uint64_t)proto->code_count * LUAJIT_INSTRUCTION <= proto->size;
}

bool luajit_read_function(const struct luajit *vm, uint64_t address,
                          struct luajit_function *function)
{
    function->address = address;
    return luajit_read(vm, address, LUAJIT_FUNCTION, &function->closure,
                       sizeof function->closure) &&
           (!luajit_is_lua(function) || read_proto(vm, function));
}

bool luajit_read_trace(const struct luajit *vm, uint64_t global, uint32_t number,
                       struct luajit_trace *trace)
{
    struct luajit_traces traces;
    uint64_t object;
    return memory_read(vm->memory, global + vm->facts->traces, &traces, sizeof traces) &&
           number < traces.count && memory_u64(vm->memory, traces.array + number * 8ull, &object) &&
           luajit_read(vm, object, LUAJIT_TRACE, trace, sizeof *trace);
}

/* Only a function's first instruction has one of the highest opcodes. */
bool luajit_function_around(const struct luajit *vm, uint64_t pc, struct luajit_function *function)
{
    uint8_t code[SEARCH_PIECE];
    uint64_t end = pc;
    if (pc % LUAJIT_INSTRUCTION || !memory_is_pointer(pc & ~7ull))
        return false;
    for (unsigned piece = 0; piece < SEARCH_PIECES; piece++) {
        uint64_t start = (end - 1) / SEARCH_PIECE * SEARCH_PIECE;
        if (!memory_read(vm->memory, start, code, end - start))
            return false;
        while (end > start) {
            end -= LUAJIT_INSTRUCTION;
            if (code[end - start] < vm->facts->first_header)
                continue;
            *function = (struct luajit_function){.closure.code = end};
            return read_proto(vm, function) && luajit_holds_pc(function, pc);
        }
    }
    return false;
}

uint32_t luajit_line(const struct luajit *vm, const struct luajit_function *function, uint64_t pc)
{
    const struct luajit_proto *proto = &function->proto;
    if (!luajit_holds_pc(function, pc) || !proto->lines)
        return 0;
    uint64_t passed = (pc - function->closure.code) / LUAJIT_INSTRUCTION;
    size_t width = proto->line_count <= UINT8_MAX ? 1 : proto->line_count <= UINT16_MAX ? 2 : 4;
    uint32_t offset = 0;
    /* The function's opening instruction has no entry, and a loop can lead back to just after it.
     */
    uint64_t entry = passed > 1 ? passed - 2 : 0;
    if (!memory_read(vm->memory, proto->lines + entry * width, &offset, width))
        return 0;
    return (uint32_t)proto->first_line + offset;
}
