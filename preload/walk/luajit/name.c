#include "preload/walk/luajit/name.h"

#include "preload/walk/hash.h"
#include "preload/walk/lua/naming.h"
#include "preload/walk/luajit/heap.h"

#include <string.h>

enum {
    BUILTIN_LINE = -1, /* the first line of a library function that is written in Lua */
};

uint64_t luajit_native_code(const struct luajit *vm, const struct luajit_function *function)
{
    uint64_t code;
    return memory_u64(vm->memory, function->address + LUAJIT_WIDTH(vm, c_function), &code) ? code
                                                                                           : 0;
}

static __attribute__((cold, noinline)) void define_builtin(const struct luajit *vm,
                                                           const struct luajit_cursor *cursor,
                                                           uint64_t key, uint64_t code)
{
    struct heap heap = luajit_heap(vm, cursor);
    unsigned number = cursor->function.closure.builtin;
    char standard[LUAJIT_BUILTIN_NAME_SIZE + 1] = {0}, otherwise[NAME_MAX_SIZE] = {0};
    if (number == LUAJIT_LUA_FUNCTION) {
        heap_copy_text(&heap, heap.function.chunk, otherwise);
    } else if (number != LUAJIT_C_FUNCTION) {
        memcpy(standard, vm->facts->builtins[number], LUAJIT_BUILTIN_NAME_SIZE);
        /* As LuaJIT's own tostring shows it. */
        memcpy(otherwise, "builtin#", sizeof "builtin#");
        for (size_t end = strlen(otherwise) + (number > 99) + (number > 9); number; number /= 10)
            otherwise[end--] = (char)('0' + number % 10);
    }
    naming_define_builtin(vm->walk, &heap, key, code, standard[0] ? standard : NULL,
                          otherwise[0] ? otherwise : NULL);
}

static uint64_t key_of_builtin(const struct luajit *vm, const struct luajit_cursor *cursor)
{
    const struct luajit_function *function = &cursor->function;
    uint64_t code = 0, key;
    if (function->closure.builtin == LUAJIT_C_FUNCTION) {
        code = luajit_native_code(vm, function);
        key = naming_key_of_c(
            vm->memory, code,
            (struct naming_upvalues){function->address + LUAJIT_WIDTH(vm, c_function) + sizeof code,
                                     function->closure.upvalue_count, .size = LUAJIT_SLOT});
    } else if (luajit_is_lua(function)) {
        key = hash_word(hash_word(function->closure.code, function->proto.chunk),
                        function->proto.size) |
              1;
    } else {
        key = hash_word(vm->runtime->module.fingerprint, function->closure.builtin) | 1;
    }
    if (!names_known(vm->walk, key))
        define_builtin(vm, cursor, key, code);
    return key;
}

struct frame luajit_frame(struct luajit *vm, const struct luajit_cursor *cursor)
{
    const struct luajit_function *function = &cursor->function;
    const struct luajit_proto *proto = &function->proto;
    uint32_t line = vm->walk->settings->lines ? luajit_line(vm, function, cursor->pc) : 0;
    if (!luajit_is_lua(function) || proto->first_line == BUILTIN_LINE)
        return frame_named(key_of_builtin(vm, cursor), line);
    struct heap heap = luajit_heap(vm, cursor);
    /* Stripped code has no lines, and no way to tell a main chunk. */
    return frame_named(
        naming_lua(vm->walk, &vm->chunks, &heap, !proto->first_line && proto->line_count), line);
}

enum luajit_move luajit_add_frames(struct luajit *vm, struct luajit_cursor *cursor, uint32_t at,
                                   uint32_t *budget)
{
    enum luajit_move move = LUAJIT_MOVED;
    for (; move == LUAJIT_MOVED && *budget; --*budget) {
        if (cursor->has_function)
            walk_add(vm->walk, luajit_frame(vm, cursor), at);
        move = luajit_cursor_next(vm, cursor);
    }
    return move == LUAJIT_CROSSED ? move : LUAJIT_LOST;
}
