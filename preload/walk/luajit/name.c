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
    uint64_t address = function->address + LUAJIT_WIDTH(vm, c_function), code;
    if (!memory_u64(vm->memory, address, &code))
        return 0;
    depend_on_word(&vm->walk->depends, address, code);
    return code;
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
            vm->walk, code,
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

#define WORD_OF(object, address, field)                                                            \
    ((struct memory_word){(address) + offsetof(__typeof__(object), field),                         \
                          bytes_u64(&(object), offsetof(__typeof__(object), field))})

/* What the cursor's frame depends on, but for its link and its name. Some words hold several
 * fields. */
static void depend_on_frame(const struct luajit *vm, const struct luajit_cursor *cursor,
                            uint32_t at)
{
    const struct luajit_function *function = &cursor->function;
    struct walk *walk = vm->walk;
    struct memory_word *word = depends_add(&walk->depends, 3);
    if (!word)
        return;
    word[0] = (struct memory_word){cursor->base - LUAJIT_WIDTH(vm, frame_head),
                                   luajit_box(function->address, LUAJIT_FUNCTION)};
    word[1] = WORD_OF(function->closure, function->address, builtin);
    word[2] = WORD_OF(function->closure, function->address, code);
    if (function->closure.builtin == LUAJIT_C_FUNCTION) {
        uint64_t code = luajit_native_code(vm, function);
        if (!module_contains(&vm->runtime->module, code) &&
            !(at && walk->native[at - 1].function == code))
            depend_on_unknown(&walk->depends); /* no native frame vouches for its module */
    }
    if (!luajit_is_lua(function) || !(word = depends_add(&walk->depends, 4)))
        return;
    uint64_t proto = luajit_proto_of(vm, function);
    word[0] = WORD_OF(function->proto, proto, parameters);
    word[1] = WORD_OF(function->proto, proto, number_count);
    word[2] = WORD_OF(function->proto, proto, chunk);
    word[3] = WORD_OF(function->proto, proto, first_line);
}

/* The text of its chunk's name, if a frame's key depends on that; else 0. */
static uint64_t chunk_of(const struct luajit *vm, const struct luajit_cursor *cursor)
{
    const struct luajit_function *function = &cursor->function;
    return cursor->has_function && luajit_is_lua(function) &&
                   function->proto.first_line != BUILTIN_LINE
               ? luajit_text(vm, function->proto.chunk)
               : 0;
}

enum luajit_move luajit_add_frames(struct luajit *vm, struct luajit_cursor *cursor, uint32_t at,
                                   uint32_t *budget)
{
    struct walk *walk = vm->walk;
    enum luajit_move move = LUAJIT_MOVED;
    for (; move == LUAJIT_MOVED && *budget; --*budget) {
        /* The frames of a running trace are not in memory. */
        bool is_stored = !cursor->overlay || cursor->base <= cursor->overlay->first_slot;
        if (!cursor->has_function) {
            depend_on_bytes(&walk->depends, vm->memory, cursor->base - LUAJIT_WIDTH(vm, frame_head),
                            LUAJIT_SLOT);
        } else if (vm->token && is_stored &&
                   last_stack_join(walk, vm->token + cursor->base, at, 0)) {
            return LUAJIT_CROSSED;
        } else {
            depend_on_frame(vm, cursor, at);
            walk_add(walk, luajit_frame(vm, cursor), at);
        }
        uint64_t chunk = chunk_of(vm, cursor);
        move = luajit_cursor_next(vm, cursor);
        if (chunk && (move != LUAJIT_MOVED || chunk != chunk_of(vm, cursor)))
            naming_depend_on_chunk(walk, chunk);
    }
    return move == LUAJIT_CROSSED ? move : LUAJIT_LOST;
}
