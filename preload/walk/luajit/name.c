#include "preload/walk/luajit/name.h"

#include "preload/walk/chunk.h"
#include "preload/walk/hash.h"
#include "preload/walk/identity.h"
#include "preload/walk/luajit/heap.h"
#include "preload/walk/package.h"

#include <string.h>

enum {
    BUILTIN_LINE = -1, /* the first line of a library function that is written in Lua */
};

static void set_text(struct name *name, const char *text)
{
    name->text = text;
    name->text_size = strlen(text);
}

static struct identity identity_of(struct luajit *vm, const struct luajit_function *function)
{
    const struct luajit_proto *proto = &function->proto;
    struct chunk_digest *memo = chunk_recall(&vm->chunks, proto->chunk);
    if (!memo->key)
        chunk_digest(vm->memory, proto->chunk + LUAJIT_STRING_TEXT, memo);
    uint64_t key = hash_word(memo->key, (uint64_t)proto->first_line << 32 | proto->size);
    key = hash_word(key, (uint64_t)proto->line_count << 32 | proto->code_count);
    /* One-liners share a line, stripped code has none, and only files have names of their own. */
    if (!proto->line_count || (!memo->is_file && proto->first_line))
        key = hash_word(key, function->closure.code);
    return (struct identity){key | 1, hash_word(function->closure.code, proto->chunk)};
}

static bool name_loaded(const struct luajit *vm, const struct luajit_cursor *cursor, char *text)
{
    struct luajit_heap heap = luajit_heap_open(vm, cursor, NULL);
    return package_scan(&heap.heap, cursor->function.address, text, NULL, NULL);
}

/* Not so a main chunk, or a library function. */
static bool is_defined_by_script(const struct luajit_proto *proto)
{
    return proto->first_line != BUILTIN_LINE && (proto->first_line || !proto->line_count);
}

static __attribute__((cold, noinline)) uint64_t define_lua(const struct luajit *vm,
                                                           const struct luajit_cursor *cursor,
                                                           const struct luajit_cursor *caller,
                                                           struct identity identity)
{
    const struct luajit_proto *proto = &cursor->function.proto;
    uint64_t source = proto->chunk + LUAJIT_STRING_TEXT;
    if (is_defined_by_script(proto)) {
        struct luajit_heap heap = luajit_heap_open(vm, cursor, caller);
        struct heap_function function = luajit_heap_function(&cursor->function);
        return identity_define(vm->walk, identity, &heap.heap, &function, source);
    }
    if (proto->first_line != BUILTIN_LINE) {
        chunk_define_main(vm->walk, source, identity.content);
        return identity.content;
    }
    struct name name = {.key = identity.content, .language = LANGUAGE_LUA};
    struct chunk chunk;
    char text[NAME_MAX_SIZE];
    chunk_read(vm->memory, source, &chunk);
    set_text(&name, name_loaded(vm, cursor, text) ? text : chunk.text);
    names_define(vm->walk, &name);
    return name.key;
}

static uint64_t key_of_lua(struct luajit *vm, const struct luajit_cursor *cursor,
                           const struct luajit_cursor *caller)
{
    struct identity identity = identity_of(vm, &cursor->function);
    uint64_t key = is_defined_by_script(&cursor->function.proto)
                       ? identity_recall(vm->walk, identity)
                   : names_known(vm->walk, identity.content) ? identity.content
                                                             : 0;
    return key ? key : define_lua(vm, cursor, caller, identity);
}

uint64_t luajit_native_code(const struct luajit *vm, const struct luajit_function *function)
{
    uint64_t code;
    return memory_u64(vm->memory, function->address + sizeof function->closure, &code) ? code : 0;
}

/* Closures that share their code, such as a binding's trampolines, differ in their upvalues. */
static uint64_t key_of_c(const struct luajit *vm, const struct luajit_function *function,
                         struct frame *native)
{
    uint64_t words[4] = {0}; /* the code, then upvalues */
    size_t count = 1u + function->closure.upvalue_count;
    size_t size = count * sizeof *words < sizeof words ? count * sizeof *words : sizeof words;
    if (!memory_read(vm->memory, function->address + sizeof function->closure, words, size))
        memset(words, 0, sizeof words);
    *native = frame_of_function(vm->memory, words[0]);
    words[0] = native->position;
    return hash_bytes(native->key, words, sizeof words) | 1;
}

static __attribute__((cold, noinline)) void define_c(const struct luajit *vm,
                                                     const struct luajit_cursor *cursor,
                                                     const struct luajit_cursor *caller,
                                                     uint64_t key, struct frame native)
{
    struct name name = {.key = key, .language = LANGUAGE_LUA, .native = native};
    char text[NAME_MAX_SIZE];
    if (!name_loaded(vm, cursor, text)) {
        name.flags = DEFINITION_PREFER_SYMBOL;
        if (!caller || !luajit_name_called(vm, caller, &cursor->function, text))
            text[0] = 0;
    }
    set_text(&name, text);
    names_define(vm->walk, &name);
}

static __attribute__((cold, noinline)) void
define_builtin(const struct luajit *vm, const struct luajit_cursor *cursor, uint64_t key)
{
    unsigned number = cursor->function.closure.builtin;
    struct name name = {.key = key, .language = LANGUAGE_LUA};
    char text[NAME_MAX_SIZE] = {0};
    memcpy(text, vm->facts->builtins[number], LUAJIT_BUILTIN_NAME_SIZE);
    if (!text[0] && !name_loaded(vm, cursor, text)) {
        /* As LuaJIT's own tostring shows it. */
        memcpy(text, "builtin#", sizeof "builtin#");
        size_t end = strlen(text) + (number > 99) + (number > 9) + 1;
        for (text[end] = 0; number; number /= 10)
            text[--end] = (char)('0' + number % 10);
    }
    set_text(&name, text);
    names_define(vm->walk, &name);
}

struct frame luajit_frame(struct luajit *vm, const struct luajit_cursor *cursor,
                          const struct luajit_cursor *caller)
{
    const struct luajit_function *function = &cursor->function;
    uint64_t key;
    uint32_t line = 0;
    if (luajit_is_lua(function)) {
        key = key_of_lua(vm, cursor, caller);
        if (vm->walk->settings->lines)
            line = luajit_line(vm, function, cursor->pc);
    } else if (function->closure.builtin == LUAJIT_C_FUNCTION) {
        struct frame native;
        key = key_of_c(vm, function, &native);
        if (!names_known(vm->walk, key))
            define_c(vm, cursor, caller, key, native);
    } else {
        key = hash_word(vm->runtime->module.fingerprint, function->closure.builtin) | 1;
        if (!names_known(vm->walk, key))
            define_builtin(vm, cursor, key);
    }
    return frame_named(key, line);
}
