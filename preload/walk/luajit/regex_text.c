/* What proves the text of one of ngx.re's compiled patterns: see regex.h. */
#include "preload/walk/luajit/regex.h"

#include "preload/walk/hash.h"
#include "preload/walk/luajit/heap.h"

#include <stdatomic.h>

enum {
    NEAR_FRAMES = 4,
    MAX_CONSTANTS = 256,
    PATTERN_PARAMETER = 1,
    MAX_OPTIONS_SIZE = 16,
    MAX_TABLES = 16, /* in one search of a cache for substitutions */
    NODE_HINTS = 512,
};

struct search {
    const struct luajit *vm;
    struct heap heap;
    uint64_t compiled, string;

    const char *name; /* of the upvalue that is wanted */
    struct heap_link found;
    unsigned tables;
    bool is_incomplete; /* a cache could not be searched to its end */
};

static __attribute__((cold)) void match_name(void *context, const struct heap_link *link)
{
    struct search *search = context;
    if (!search->found.name && heap_name_is(&search->heap, link->name, search->name))
        search->found = *link;
}

/* An upvalue of one of the functions that lua-resty-core exports. */
static __attribute__((cold)) struct heap_link
upvalue(struct search *search, struct heap_link module, const char *function_name, const char *name)
{
    struct heap_link closure = heap_field(&search->heap, module, function_name);
    struct heap_function function;
    search->name = name;
    search->found = (struct heap_link){0};
    if (closure.type == HEAP_FUNCTION &&
        search->heap.reader->read_function(&search->heap, closure.object, &function))
        heap_each_variable(&search->heap, &function, HEAP_UPVALUE, match_name, search);
    return search->found;
}

static __attribute__((cold)) bool node_has_compiled(const struct search *search, uint64_t node)
{
    uint64_t value;
    return memory_u64(search->vm->memory, node + offsetof(struct luajit_node, value), &value) &&
           luajit_cdata_pointer(search->vm, luajit_unbox_cdata(search->vm, value)) ==
               search->compiled;
}

static __attribute__((cold)) void match_compiled(void *context, const struct heap_link *link)
{
    struct search *search = context;
    if (!search->found.name && link->name && node_has_compiled(search, link->slot))
        search->found = *link;
}

/* The cache for matches is keyed by the pattern, a NUL and the options. */
static __attribute__((cold)) bool read_key(const struct luajit *vm, uint64_t node,
                                           struct pattern *pattern)
{
    char tail[MAX_OPTIONS_SIZE];
    uint64_t key;
    if (!luajit_read_value(vm, node + offsetof(struct luajit_node, key), &key) ||
        !luajit_read_pattern(vm, luajit_unbox(key, LUAJIT_STRING), pattern))
        return false;
    size_t size = pattern->size < sizeof tail ? pattern->size : sizeof tail;
    if (!size || !memory_read(vm->memory, pattern->text + pattern->size - size, tail, size))
        return false;
    while (size--) {
        pattern->size--;
        if (!tail[size])
            return true;
    }
    return false;
}

static __attribute__((cold)) bool
find_in_match_cache(struct search *search, struct heap_link module, struct pattern *pattern)
{
    /* Where a pattern was last found. Relaxed: it is checked before it is believed. */
    static _Atomic uint32_t hints[NODE_HINTS];
    _Atomic uint32_t *hint = &hints[(hash_word(0, search->compiled) >> 32) % NODE_HINTS];
    struct heap_link cache = upvalue(search, module, "re_match_compile", "regex_match_cache");
    if (cache.name && cache.type != HEAP_TABLE) /* none has been made */
        return false;
    cache = heap_field(&search->heap, cache, "hasht");
    struct heap_table table;
    if (cache.type != HEAP_TABLE ||
        !search->heap.reader->read_table(&search->heap, cache.object, &table)) {
        search->is_incomplete = true;
        return false;
    }
    uint64_t node = table.nodes + atomic_load_explicit(hint, memory_order_relaxed) % table.count *
                                      table.node_size;
    if (!node_has_compiled(search, node)) {
        search->found = (struct heap_link){0};
        search->is_incomplete |=
            !heap_each_field(&search->heap, cache.object, match_compiled, search);
        if (!search->found.name)
            return false;
        node = search->found.slot;
        atomic_store_explicit(hint, (uint32_t)((node - table.nodes) / table.node_size),
                              memory_order_relaxed);
    }
    return read_key(search->vm, node, pattern);
}

/* Under a pattern is the compiled one, or a table that has one for each replacement. */
static __attribute__((cold)) void match_pattern(void *context, const struct heap_link *link)
{
    struct search *search = context;
    if (link->name != luajit_text(search->vm, search->string))
        return;
    if (link->type == HEAP_TABLE)
        heap_each_field(&search->heap, link->object, match_compiled, search);
    else
        match_compiled(search, link);
}

static __attribute__((cold)) void match_options(void *context, const struct heap_link *link)
{
    struct search *search = context;
    if (link->name && link->type == HEAP_TABLE && !search->found.name &&
        search->tables++ < MAX_TABLES)
        heap_each_field(&search->heap, link->object, match_pattern, search);
}

/* These are keyed by the options and then by the very string, which so stays alive. */
static __attribute__((cold)) bool is_in_cache(struct search *search, struct heap_link module,
                                              const char *name)
{
    struct heap_link cache = upvalue(search, module, "re_sub_compile", name);
    search->found = (struct heap_link){0};
    search->tables = 0;
    if (cache.type == HEAP_TABLE)
        heap_each_field(&search->heap, cache.object, match_options, search);
    return search->found.name;
}

/* Objects lie below the constants' address. */
static __attribute__((cold)) bool has_constant(const struct search *search,
                                               const struct luajit_proto *proto)
{
    uint8_t objects[(MAX_CONSTANTS + 1) * sizeof(uint64_t)] = {0};
    size_t count = proto->object_count < MAX_CONSTANTS ? proto->object_count : MAX_CONSTANTS;
    size_t size = LUAJIT_WIDTH(search->vm, reference);
    if (!count ||
        !memory_read(search->vm->memory, proto->constants - count * size, objects, count * size))
        return false;
    while (count--)
        if (luajit_reference(search->vm, bytes_u64(objects, count * size)) == search->string)
            return true;
    return false;
}

static __attribute__((cold)) bool is_constant_of_caller(const struct search *search,
                                                        struct luajit_cursor cursor)
{
    for (unsigned i = 0; i < NEAR_FRAMES; i++) {
        if (cursor.has_function && luajit_is_lua(&cursor.function) &&
            has_constant(search, &cursor.function.proto))
            return true;
        if (luajit_cursor_next(search->vm, &cursor) != LUAJIT_MOVED)
            break;
    }
    return false;
}

/* The interpreted helpers of match, find, sub and gsub still have it as their parameter. */
static __attribute__((cold)) bool is_parameter(const struct search *search,
                                               struct luajit_cursor cursor)
{
    return cursor.has_function && !luajit_is_lua(&cursor.function) &&
           luajit_cursor_next(search->vm, &cursor) == LUAJIT_MOVED &&
           luajit_cursor_local(search->vm, &cursor, PATTERN_PARAMETER) ==
               luajit_box(search->string, LUAJIT_STRING);
}

/* A trace drops that parameter. But two helpers make no string between compiling and matching: that
 * of match and find, and the one that replaces by a template. Each is known by a variable. */
static __attribute__((cold)) bool is_just_compiled(const struct search *search,
                                                   const struct luajit_activation *activation)
{
    struct luajit_function caller;
    if (!luajit_compiled_caller(search->vm, activation, &caller))
        return false;
    struct heap_function function = luajit_heap_function(search->vm, &caller, NULL);
    struct heap_variables variables = heap_variables(&search->heap, &function, HEAP_REGISTER);
    for (unsigned i = 0; heap_next_variable(&search->heap, &variables); i++) {
        if (i == PATTERN_PARAMETER && !heap_name_is(&search->heap, variables.name, "regex"))
            break;
        if (i > PATTERN_PARAMETER && (heap_name_is(&search->heap, variables.name, "want_caps") ||
                                      heap_name_is(&search->heap, variables.name, "cv")))
            return true;
    }
    return false;
}

__attribute__((cold)) bool luajit_regex_text(const struct luajit *vm,
                                             const struct luajit_activation *activation,
                                             const struct luajit_cursor *cursor, uint64_t compiled,
                                             uint64_t string, struct pattern *pattern)
{
    struct search search = {
        .vm = vm, .heap = luajit_heap(vm, cursor), .compiled = compiled, .string = string};
    if (is_parameter(&search, *cursor))
        return luajit_read_pattern(vm, string, pattern);
    /* A cached pattern may be older than any function, so the caches come before the rest. */
    struct heap_link module =
        heap_field(&search.heap, heap_loaded(&search.heap), "resty.core.regex");
    if (find_in_match_cache(&search, module, pattern))
        return true;
    return (is_in_cache(&search, module, "regex_sub_str_cache") ||
            is_in_cache(&search, module, "regex_sub_func_cache") ||
            is_constant_of_caller(&search, *cursor) ||
            (!search.is_incomplete && is_just_compiled(&search, activation))) &&
           luajit_read_pattern(vm, string, pattern);
}
