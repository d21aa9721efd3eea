#include "preload/walk/puc/name.h"

#include "preload/walk/hash.h"
#include "preload/walk/lua/naming.h"
#include "preload/walk/puc/heap.h"

#include <string.h>

const char *puc_library_name(const struct puc *vm, uint64_t address)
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

static __attribute__((cold, noinline)) void define_c(const struct puc *vm,
                                                     const struct puc_cursor *cursor, uint64_t key)
{
    uint64_t code = cursor->call.function.target;
    const char *standard = puc_library_name(vm, code);
    char text[PUC_LIBRARY_NAME_SIZE + 1] = {0};
    struct heap heap = puc_heap(vm, cursor);
    naming_define_builtin(vm->walk, &heap, key, code,
                          standard ? memcpy(text, standard, sizeof text - 1) : NULL, NULL);
}

struct frame puc_name_frame(struct puc *vm, const struct puc_cursor *cursor)
{
    const struct puc_function *function = &cursor->call.function;
    struct walk *walk = vm->walk;
    if (function->is_lua) {
        const struct puc_function *caller = cursor->has_caller ? &cursor->caller.function : NULL;
        struct heap heap = puc_heap(vm, cursor);
        uint32_t noted = walk->depends.count;
        uint64_t key = naming_lua(walk, &vm->chunks, &heap, !function->first_line);
        /* The caller notes what it shares. */
        if (caller && caller->target == function->target)
            depends_undo(&walk->depends, noted);
        else if (!caller || caller->source != function->source)
            naming_depend_on_chunk(walk, function->source);
        return frame_named(
            key, walk->settings->lines ? puc_function_line(vm, function, cursor->call.pc) : 0);
    }
    struct naming_upvalues upvalues = {0};
    if (function->target != function->value && !puc_library_name(vm, function->target)) {
        /* The byte before the count changes with each collection. */
        uint64_t count_at = function->value + vm->layout->closure.upvalue_count, count_word;
        if (memory_u64(vm->memory, count_at, &count_word))
            depend_on_word(&walk->depends, count_at, count_word);
        upvalues = (struct naming_upvalues){
            function->value + vm->layout->closure.target + sizeof(uint64_t),
            function->upvalue_count, PUC_VALUE_SIZE, skynet_context(vm, cursor->state.global)};
    }
    uint64_t key = naming_key_of_c(walk, function->target, upvalues);
    if (!names_known(vm->walk, key))
        define_c(vm, cursor, key);
    return frame_named(key, 0);
}

/* Gives the key, or that of "snlua" until the service's loader has set SERVICE_NAME. */
static __attribute__((cold, noinline)) uint64_t define_service(const struct puc *vm,
                                                               uint64_t global, uint64_t key)
{
    static const char unnamed[] = WIRE_UNNAMED_SERVICE;
    char text[NAME_MAX_SIZE];
    struct heap heap = puc_heap_of_tables(vm, global);
    struct heap_link value =
        heap_field(&heap, heap_field(&heap, heap_loaded(&heap), "_G"), "SERVICE_NAME");
    struct name name =
        value.type == HEAP_STRING && heap_copy_text(&heap, heap_text(&heap, value.object), text)
            ? name_with_text(key, LANGUAGE_MARKER, text)
            : name_with_text(hash_bytes(0, unnamed, sizeof unnamed) | 1, LANGUAGE_MARKER, unnamed);
    if (!names_known(vm->walk, name.key))
        names_define(vm->walk, &name);
    return name.key;
}

void puc_name_service(const struct puc *vm, uint64_t global)
{
    struct walk *walk = vm->walk;
    uint64_t context = skynet_context(vm, global);
    uint32_t handle;
    if (!context || !memory_u32(vm->memory, context + vm->facts->skynet_handle - 1, &handle))
        return;
    uint64_t key = hash_word(hash_word(global, context), handle) | 1;
    walk->labels.of[WIRE_LABEL_HANDLE] = handle;
    walk->labels.of[WIRE_LABEL_SERVICE] =
        names_known(walk, key) ? key : define_service(vm, global, key);
}
