#include "preload/walk/puc/heap.h"

#include "preload/walk/puc/callsite.h"
#include "preload/walk/puc/table.h"
#include "preload/walk/puc/variables.h"

#include <string.h>

enum {
    MAX_CALLS = 1024, /* that are passed on the way to the function's own */
    MAX_UPVALUES = 255,
};

struct place {
    struct puc_function function;
    uint64_t base, pc;
};

static const struct puc_heap *own(const struct heap *heap)
{
    return (const struct puc_heap *)heap;
}

static struct heap_link link_to(struct puc_value value, uint64_t name, uint64_t slot, uint8_t size)
{
    return (struct heap_link){.type = puc_value_is(value, PUC_TYPE_TABLE)      ? HEAP_TABLE
                                      : puc_value_is(value, PUC_TYPE_FUNCTION) ? HEAP_FUNCTION
                                                                               : HEAP_OTHER,
                              .object = value.bits,
                              .name = name,
                              .slot = slot,
                              .slot_size = size};
}

struct heap_function puc_heap_function(const struct puc_function *function)
{
    return (struct heap_function){function->value, function->target, function->source,
                                  function->first_line, function->last_line};
}

static uint64_t text_of(const struct heap *heap, uint64_t name)
{
    return puc_string_text(own(heap)->vm, name);
}

static bool read_closure(const struct puc *vm, uint64_t closure, struct puc_function *function)
{
    uint8_t tag;
    if (!memory_is_pointer(closure) || !memory_u8(vm->memory, closure + PUC_OBJECT_TAG, &tag) ||
        tag != PUC_TYPE_FUNCTION)
        return false;
    return puc_function_read(vm, (struct puc_value){closure, PUC_TAG_LUA_CLOSURE}, function) &&
           function->is_lua;
}

static bool read_function(const struct heap *heap, uint64_t closure, struct heap_function *out)
{
    struct puc_function function;
    if (!read_closure(own(heap)->vm, closure, &function))
        return false;
    *out = puc_heap_function(&function);
    return true;
}

static uint64_t loaded(const struct heap *heap)
{
    return puc_table_loaded(own(heap)->vm, own(heap)->cursor->state.global).bits;
}

static uint32_t each_field(const struct heap *heap, uint64_t table, heap_visitor *visit,
                           void *context)
{
    const struct puc *vm = own(heap)->vm;
    struct puc_nodes nodes;
    puc_nodes_open(vm, (struct puc_value){table, PUC_TYPE_TABLE}, &nodes);
    uint32_t count = nodes.left / vm->layout->node_size;
    struct heap_link link = {.type = HEAP_TABLE};
    if (count && memory_u64(vm->memory, table + vm->layout->table_metatable, &link.object))
        visit(context, &link);
    while (puc_nodes_advance(vm, &nodes)) {
        link = link_to(nodes.value, nodes.key, nodes.address, PUC_NODE_KEY + sizeof nodes.key);
        visit(context, &link);
    }
    return count;
}

static bool is_environment(const struct puc *vm, uint64_t name)
{
    char text[sizeof "_ENV"];
    return name && memory_read(vm->memory, name + vm->layout->string_text, text, sizeof text) &&
           memcmp(text, "_ENV", sizeof text) == 0;
}

static void each_upvalue(const struct heap *heap, uint64_t closure, heap_visitor *visit,
                         void *context)
{
    const struct puc *vm = own(heap)->vm;
    const struct puc_layout *layout = vm->layout;
    struct puc_function function;
    struct puc_array names;
    struct heap_link link = {.type = HEAP_TABLE, .is_globals = true};
    if (!read_closure(vm, closure, &function) ||
        !puc_function_array(vm, &function, layout->proto.upvalues, layout->proto.upvalue_count,
                            &names))
        return;
    if (layout->closure.environment &&
        memory_u64(vm->memory, closure + layout->closure.environment, &link.object))
        visit(context, &link);
    for (uint64_t i = 0; i < names.count && i < MAX_UPVALUES; i++) {
        uint64_t slot = names.address + i * layout->proto.upvalue_size, name, at;
        struct puc_value value;
        if (!memory_u64(vm->memory, closure + layout->closure.target + (i + 1) * sizeof at, &at) ||
            !memory_is_pointer(at) || !memory_u64(vm->memory, at + layout->upvalue_value, &at) ||
            !puc_value_read(vm, at, &value) || !memory_u64(vm->memory, slot, &name))
            return;
        link = link_to(value, name, slot, sizeof name);
        link.is_globals = link.type == HEAP_TABLE && is_environment(vm, name);
        visit(context, &link);
    }
}

/* Leaves out the frames up to that of `after`, unless that is 0. False if there is no such frame.
 * The newest frame is left out too: its program counter may be stale. */
static bool visit_state(const struct puc *vm, const struct puc_state *state, uint64_t after,
                        void (*visit)(void *context, const struct heap_frame *frame), void *context)
{
    const struct puc_layout *layout = vm->layout;
    uint64_t call = state->call;
    uint8_t bytes[PUC_OBJECT_SIZE];
    for (unsigned i = 0, visited = 0;
         i < MAX_CALLS && visited < HEAP_MAX_FRAMES && call != state->base_call &&
         memory_is_pointer(call) && memory_read(vm->memory, call, bytes, layout->call.size);
         i++) {
        uint64_t slot = bytes_u64(bytes, layout->call.function);
        struct place place = {.pc = bytes_u64(bytes, layout->call.pc)};
        struct puc_value value = {0};
        place.base =
            layout->version < 504 ? bytes_u64(bytes, layout->call.base) : slot + PUC_VALUE_SIZE;
        if (puc_value_read(vm, slot, &value) && i && !after &&
            puc_function_read(vm, value, &place.function) && place.function.is_lua &&
            puc_function_holds(&place.function, place.pc)) {
            visit(context, &(struct heap_frame){puc_heap_function(&place.function), &place});
            visited++;
        }
        after = value.bits == after ? 0 : after;
        call = layout->call.previous ? bytes_u64(bytes, layout->call.previous)
                                     : call - layout->call.size;
    }
    return !after;
}

static void each_frame(const struct heap *heap,
                       void (*visit)(void *context, const struct heap_frame *frame), void *context)
{
    const struct puc *vm = own(heap)->vm;
    const struct puc_cursor *cursor = own(heap)->cursor;
    uint64_t address = cursor->state.global - (uint64_t)(int64_t)vm->facts->main_to_global;
    struct puc_state main_state;
    if (!visit_state(vm, &cursor->state, cursor->call.function.value, visit, context))
        visit_state(vm, &cursor->state, 0, visit, context);
    if (address != cursor->state.address && puc_state_read(vm, address, &main_state) &&
        main_state.global == cursor->state.global)
        visit_state(vm, &main_state, 0, visit, context);
}

static void each_local(const struct heap *heap, const struct heap_frame *frame, heap_visitor *visit,
                       void *context)
{
    const struct puc *vm = own(heap)->vm;
    const struct place *place = frame->place;
    const struct puc_function *function = &place->function;
    struct puc_locals locals = puc_locals_open(vm, function);
    uint32_t index = puc_function_index(function, place->pc);
    struct puc_value value;
    for (uint64_t at = place->base;
         puc_locals_next_live(vm, &locals, index) && puc_value_read(vm, at, &value);
         at += PUC_VALUE_SIZE) {
        struct heap_link link = link_to(value, locals.local.name, locals.address, sizeof at);
        if (link.type == HEAP_FUNCTION && locals.local.first)
            link.line = puc_function_line(vm, function, function->code + locals.local.first * 4ull);
        visit(context, &link);
    }
}

static void each_word(const struct heap *heap,
                      void (*visit)(void *context, uint64_t name, bool is_constant), void *context)
{
    const struct puc *vm = own(heap)->vm;
    const struct puc_function *function = &own(heap)->cursor->call.function;
    struct puc_locals locals = puc_locals_open(vm, function);
    uint64_t name;
    while (puc_locals_next(vm, &locals))
        visit(context, locals.local.name, false);
    for (unsigned i = 0; i < MAX_UPVALUES && (name = puc_upvalue_name(vm, function, i)); i++)
        visit(context, name, false);
    for (unsigned i = 0; i < HEAP_MAX_CONSTANTS; i++)
        if ((name = puc_string_constant(vm, function, i)))
            visit(context, name, true);
}

static bool name_at_call(const struct heap *heap, char *name)
{
    return puc_callsite_name(own(heap)->vm, own(heap)->cursor, name);
}

struct puc_heap puc_heap_open(const struct puc *vm, const struct puc_cursor *cursor)
{
    return (struct puc_heap){{vm->memory, text_of, read_function, loaded, each_field, each_upvalue,
                              each_frame, each_local, each_word, name_at_call},
                             vm,
                             cursor};
}
