#include "preload/walk/luajit/object.h"

enum {
    SEARCH_PIECE = 256, /* bytes of bytecode read at once */
    SEARCH_PIECES = 1024,
};

static __attribute__((cold, noinline)) bool read_narrow(const struct luajit *vm, uint64_t address,
                                                        enum luajit_kind kind, void *out,
                                                        size_t size)
{
    uint8_t bytes[LUAJIT_NARROW_MOST];
    if (!memory_read(vm->memory, address, bytes, luajit_narrow_size(kind, size)))
        return false;
    luajit_widen(kind, bytes, out, size);
    return true;
}

bool luajit_read_as(const struct luajit *vm, uint64_t address, enum luajit_kind kind, void *out,
                    size_t size)
{
    return vm->is_narrow ? read_narrow(vm, address, kind, out, size)
                         : memory_read(vm->memory, address, out, size);
}

bool luajit_read(const struct luajit *vm, uint64_t address, enum luajit_kind kind, void *out,
                 size_t size)
{
    return memory_is_pointer(address) && luajit_read_as(vm, address, kind, out, size) &&
           ((const uint8_t *)out)[offsetof(struct luajit_object, kind)] == kind;
}

static bool read_proto(const struct luajit *vm, struct luajit_function *function)
{
    struct luajit_proto *proto = &function->proto;
    return luajit_read(vm, luajit_proto_of(vm, function), LUAJIT_PROTO, proto, sizeof *proto) &&
           LUAJIT_WIDTH(vm, proto_size) + (uint64_t)proto->code_count * LUAJIT_INSTRUCTION <=
               proto->size;
}

bool luajit_read_function(const struct luajit *vm, uint64_t address,
                          struct luajit_function *function)
{
    function->address = address;
    return luajit_read(vm, address, LUAJIT_FUNCTION, &function->closure,
                       sizeof function->closure) &&
           (!luajit_is_lua(function) || read_proto(vm, function));
}

bool luajit_read_string(const struct luajit *vm, uint64_t address, uint32_t *length)
{
    struct luajit_object head;
    return luajit_read(vm, address, LUAJIT_STRING, &head, sizeof head) &&
           memory_u32(vm->memory, address + vm->facts->string_length, length);
}

/* Tarantool has one more reference between the two. */
bool luajit_read_running(const struct luajit *vm, uint64_t global, struct luajit_running *running)
{
    uint8_t bytes[3 * sizeof(uint64_t)];
    size_t distance = (uint16_t)(vm->facts->trace_base - vm->facts->running);
    if (distance > sizeof bytes - sizeof(uint64_t) ||
        !memory_read(vm->memory, global + vm->facts->running, bytes, distance + sizeof(uint64_t)))
        return false;
    running->state = luajit_reference(vm, bytes_u64(bytes, 0));
    running->trace_base = luajit_reference(vm, bytes_u64(bytes, distance));
    return true;
}

bool luajit_read_mode(const struct luajit *vm, uint64_t global, int32_t *mode)
{
    int extra = vm->facts->extra_modes;
    if (!memory_read(vm->memory, global + vm->facts->mode, mode, sizeof *mode))
        return false;
    if (*mode < 0)
        *mode = *mode < LUAJIT_IN_INTERPRETER - extra ? *mode + extra : LUAJIT_IN_INTERPRETER;
    return true;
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
