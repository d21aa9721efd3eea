#include "preload/walk/puc/name.h"

#include "preload/walk/chunk.h"
#include "preload/walk/hash.h"
#include "preload/walk/identity.h"
#include "preload/walk/package.h"
#include "preload/walk/puc/callsite.h"
#include "preload/walk/puc/heap.h"
#include "preload/walk/puc/table.h"

#include <string.h>

enum {
    KEYED_UPVALUES = 2
};

static __attribute__((cold, noinline)) void define(const struct puc *vm, struct name *name,
                                                   const char *text)
{
    name->text = text;
    name->text_size = strlen(text);
    names_define(vm->walk, name);
}

static struct identity identity_of(struct puc *vm, const struct puc_function *function)
{
    struct chunk_digest *memo = chunk_recall(&vm->chunks, function->source);
    if (!memo->key)
        chunk_digest(vm->memory, puc_string_text(vm, function->source), memo);
    uint64_t key = hash_word(memo->key, (uint64_t)function->first_line << 32 | function->last_line);
    key = hash_word(key, (uint64_t)function->code_count << 32 | function->constant_count);
    uint64_t place = hash_word(hash_word(function->target, function->code), function->source);
    /* One-liners share a line, and only files have names of their own. A main chunk has no name
     * to get wrong. */
    if (function->first_line && (!memo->is_file || function->first_line == function->last_line))
        key = hash_word(key, place);
    return (struct identity){key | 1, place};
}

static __attribute__((cold, noinline)) uint64_t
define_lua(const struct puc *vm, const struct puc_cursor *cursor, struct identity identity)
{
    struct puc_heap heap = puc_heap_open(vm, cursor);
    struct heap_function function = puc_heap_function(&cursor->call.function);
    uint64_t chunk = puc_string_text(vm, function.chunk);
    if (function.first_line)
        return identity_define(vm->walk, identity, &heap.heap, &function, chunk);
    chunk_define_main(vm->walk, chunk, identity.content);
    return identity.content;
}

static uint64_t key_of_lua(struct puc *vm, const struct puc_cursor *cursor)
{
    struct identity identity = identity_of(vm, &cursor->call.function);
    uint64_t key = cursor->call.function.first_line          ? identity_recall(vm->walk, identity)
                   : names_known(vm->walk, identity.content) ? identity.content
                                                             : 0;
    return key ? key : define_lua(vm, cursor, identity);
}

static const char *library_name(const struct puc *vm, uint64_t address)
{
    const struct puc_facts *facts = vm->facts;
    uint64_t offset = address - vm->module->start;
    uint32_t low = 0, high = puc_bounded(facts->library_count, PUC_MAX_LIBRARY);
    while (low < high && address < vm->module->end) {
        uint32_t middle = (low + high) / 2;
        if (facts->library_functions[middle] == offset)
            return facts->library_names[middle];
        if (facts->library_functions[middle] < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

/* The skynet_context of a VM whose allocator's data is skynet's `struct snlua`; else 0. */
static uint64_t skynet_context(const struct puc *vm, uint64_t global)
{
    struct {
        uint64_t main_state, context;
    } snlua;
    uint64_t data;
    return vm->facts->skynet_handle &&
                   memory_u64(vm->memory, global + vm->layout->global_data, &data) &&
                   memory_is_pointer(data) && memory_read(vm->memory, data, &snlua, sizeof snlua) &&
                   snlua.main_state + (uint64_t)(int64_t)vm->facts->main_to_global == global
               ? snlua.context
               : 0;
}

/* Closures that share their code, such as a binding's trampolines, differ in their upvalues. */
static uint64_t key_of_c(const struct puc *vm, const struct puc_cursor *cursor)
{
    const struct puc_function *function = &cursor->call.function;
    uint64_t key = hash_word(vm->module->fingerprint, function->target);
    if (!function->upvalue_count || library_name(vm, function->target))
        return key;
    uint64_t upvalues = function->value + vm->layout->closure.target + sizeof(uint64_t);
    uint64_t shared = skynet_context(vm, cursor->state.global);
    struct puc_value value;
    for (uint64_t i = 0; i < function->upvalue_count && i < KEYED_UPVALUES; i++)
        if (puc_value_read(vm, upvalues + i * PUC_VALUE_SIZE, &value) && value.bits != shared)
            key = hash_word(key, value.bits);
    return key;
}

static __attribute__((cold, noinline)) void
define_c(const struct puc *vm, const struct puc_cursor *cursor, struct name *name)
{
    const struct puc_function *function = &cursor->call.function;
    const char *standard = library_name(vm, function->target);
    char text[NAME_MAX_SIZE] = {0};
    struct puc_heap heap = puc_heap_open(vm, cursor);
    if (standard) {
        memcpy(text, standard, PUC_LIBRARY_NAME_SIZE);
    } else if (!package_scan(&heap.heap, function->value, text, NULL, NULL)) {
        name->flags = DEFINITION_PREFER_SYMBOL;
        if (!puc_callsite_name(vm, cursor, text))
            text[0] = '\0';
    }
    define(vm, name, text);
}

struct frame puc_name_frame(struct puc *vm, const struct puc_cursor *cursor)
{
    const struct puc_function *function = &cursor->call.function;
    if (function->is_lua) {
        uint64_t key = key_of_lua(vm, cursor);
        return frame_named(
            key, vm->walk->settings->lines ? puc_function_line(vm, function, cursor->call.pc) : 0);
    }
    struct frame native = frame_of_function(vm->memory, function->target);
    struct name name = {.key = hash_word(key_of_c(vm, cursor), native.key) | 1,
                        .language = LANGUAGE_LUA,
                        .native = native};
    if (!names_known(vm->walk, name.key))
        define_c(vm, cursor, &name);
    return frame_named(name.key, 0);
}

bool puc_name_service(const struct puc *vm, uint64_t global)
{
    static const char unnamed[] = "snlua"; /* until its loader has set SERVICE_NAME */
    struct walk *walk = vm->walk;
    uint64_t context = skynet_context(vm, global);
    uint32_t handle;
    if (!context || !memory_u32(vm->memory, context + vm->facts->skynet_handle - 1, &handle))
        return false;
    walk->labels.of[WIRE_LABEL_HANDLE] = handle;
    struct name name = {.key = hash_word(hash_word(global, context), handle) | 1,
                        .language = LANGUAGE_MARKER};
    if (!names_known(walk, name.key)) {
        char text[NAME_MAX_SIZE];
        struct puc_value globals = puc_table_field(vm, puc_table_loaded(vm, global), "_G");
        struct puc_value value = puc_table_field(vm, globals, "SERVICE_NAME");
        bool is_named = puc_value_is(value, PUC_TYPE_STRING) &&
                        puc_string_copy(vm, value.bits, text, sizeof text);
        if (!is_named)
            name.key = hash_bytes(0, unnamed, sizeof unnamed) | 1;
        if (!names_known(walk, name.key))
            define(vm, &name, is_named ? text : unnamed);
    }
    walk->labels.of[WIRE_LABEL_SERVICE] = name.key;
    return true;
}
