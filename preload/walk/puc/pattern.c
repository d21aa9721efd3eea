#include "preload/walk/puc/pattern.h"

#include "preload/walk/pattern.h"
#include "preload/walk/puc/heap.h"

#include <string.h>

enum {
    PATTERN_PLACE = 2, /* among the arguments, and among the iterator's upvalues; from 1 */
    MAX_SEARCHES = 16,
    NOTES_AT = 26, /* behind those of proof.c */
};

/* The matchers of a build that could not be calibrated. */
struct notes {
    uint64_t fingerprint, searches;
    uint32_t matchers[PUC_MATCHERS];
} __attribute__((may_alias));

static __attribute__((cold, noinline)) void search_library(const struct puc *vm, uint64_t global,
                                                           uint32_t *matchers)
{
    struct heap heap = puc_heap_of_tables(vm, global);
    struct heap_link library = heap_field(&heap, heap_loaded(&heap), "string");
    for (unsigned i = 0; i < PUC_MATCHER_ITERATOR; i++) {
        struct heap_link link =
            heap_field(&heap, library, puc_matcher_names[i] + strlen("string."));
        struct puc_function function;
        struct puc_value value = {
            link.object, vm->layout->version == 501 ? PUC_TYPE_FUNCTION : PUC_TAG_LIGHT_C_FUNCTION};
        if (link.type == HEAP_FUNCTION && puc_function_read(vm, value, &function) &&
            !function.is_lua && module_contains(vm->module, function.target))
            matchers[i] = (uint32_t)(function.target - vm->module->start);
    }
}

static const uint32_t *matchers_of(const struct puc *vm, const struct runtime *runtime,
                                   uint64_t global)
{
    if (vm->facts->site_count)
        return vm->facts->matchers;
    struct notes *notes =
        (struct notes *)&vm->walk->notes[runtime->index % WALK_MAX_RUNTIMES][NOTES_AT];
    if (notes->fingerprint != vm->module->fingerprint) {
        *notes = (struct notes){.fingerprint = vm->module->fingerprint};
        memcpy(notes->matchers, vm->facts->matchers, sizeof notes->matchers);
    }
    if (!notes->matchers[PUC_MATCHER_FIND] && notes->searches++ < MAX_SEARCHES)
        search_library(vm, global, notes->matchers);
    return notes->matchers;
}

static bool read_string(const struct puc *vm, uint64_t slot, struct pattern *pattern)
{
    const struct puc_layout *layout = vm->layout;
    struct puc_value value;
    uint8_t head[PUC_OBJECT_SIZE], end;
    if (!puc_value_read(vm, slot, &value) || !puc_value_is(value, PUC_TYPE_STRING) ||
        !(pattern->text = puc_string_text(vm, value.bits)) ||
        !memory_read(vm->memory, value.bits, head, layout->string_text))
        return false;
    pattern->size = puc_string_length(layout, head);
    return memory_u8(vm->memory, pattern->text + pattern->size, &end) && !end;
}

/* The first result overwrites the function, so the arguments of a call that is seen are whole. */
static uint64_t find_slot(const struct puc *vm, const struct puc_cursor *cursor, unsigned matcher)
{
    const struct puc_function *function = &cursor->call.function;
    uint64_t slot, distance = (uint64_t)PATTERN_PLACE * PUC_VALUE_SIZE;
    if (matcher == PUC_MATCHER_ITERATOR)
        return function->upvalue_count < PATTERN_PLACE
                   ? 0
                   : function->value + vm->layout->closure.target + sizeof slot + distance -
                         PUC_VALUE_SIZE;
    return memory_u64(vm->memory, cursor->call.address + vm->layout->call.function, &slot) &&
                   slot >= cursor->state.stack && slot + distance < cursor->state.top
               ? slot + distance
               : 0;
}

void puc_add_pattern(const struct puc *vm, const struct runtime *runtime,
                     const struct puc_cursor *cursor, uint32_t at)
{
    uint64_t function = cursor->call.function.target;
    if (!module_contains(vm->module, function))
        return;
    const uint32_t *matchers = matchers_of(vm, runtime, cursor->state.global);
    struct pattern pattern;
    for (unsigned i = 0; i < PUC_MATCHERS; i++)
        if (matchers[i] == function - vm->module->start && pattern_is_wanted(vm->walk) &&
            read_string(vm, find_slot(vm, cursor, i), &pattern))
            pattern_add(vm->walk, pattern, at);
}
