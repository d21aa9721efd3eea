#include "preload/walk/luajit/heap.h"

#include "preload/walk/luajit/name.h"
#include "preload/walk/luajit/table.h"
#include "preload/walk/luajit/variables.h"

static const struct luajit_heap *own(const struct heap *heap)
{
    return (const struct luajit_heap *)heap;
}

static struct heap_link link_to(uint64_t value, uint64_t name)
{
    uint64_t table = luajit_unbox(value, LUAJIT_TABLE);
    uint64_t function = luajit_unbox(value, LUAJIT_FUNCTION);
    return (struct heap_link){.type = table      ? HEAP_TABLE
                                      : function ? HEAP_FUNCTION
                                                 : HEAP_OTHER,
                              .object = table | function,
                              .name = name};
}

struct heap_function luajit_heap_function(const struct luajit_function *function)
{
    const struct luajit_proto *proto = &function->proto;
    return (struct heap_function){function->address, function->closure.code, proto->chunk,
                                  (uint32_t)proto->first_line,
                                  (uint32_t)proto->first_line + (uint32_t)proto->line_count};
}

static uint64_t text_of(const struct heap *heap, uint64_t name)
{
    (void)heap;
    return name;
}

static bool read_function(const struct heap *heap, uint64_t closure, struct heap_function *out)
{
    struct luajit_function function;
    if (!luajit_read_function(own(heap)->vm, closure, &function) || !luajit_is_lua(&function))
        return false;
    *out = luajit_heap_function(&function);
    return true;
}

static uint64_t loaded(const struct heap *heap)
{
    const struct luajit *vm = own(heap)->vm;
    uint64_t registry;
    if (!vm->facts->registry ||
        !memory_u64(vm->memory, own(heap)->cursor->global + vm->facts->registry, &registry))
        return 0;
    return luajit_unbox(luajit_table_field(vm, registry, "_LOADED"), LUAJIT_TABLE);
}

static uint32_t each_field(const struct heap *heap, uint64_t table, heap_visitor *visit,
                           void *context)
{
    const struct luajit *vm = own(heap)->vm;
    struct luajit_nodes nodes;
    luajit_nodes_open(vm, luajit_box(table, LUAJIT_TABLE), &nodes);
    uint32_t count = (uint32_t)nodes.left;
    visit(context, &(struct heap_link){.type = HEAP_TABLE, .object = nodes.metatable});
    for (const struct luajit_node *node; (node = luajit_nodes_next(vm, &nodes));) {
        struct heap_link link =
            link_to(node->value, luajit_unbox(node->key, LUAJIT_STRING) + LUAJIT_STRING_TEXT);
        link.slot = nodes.next - (nodes.count - nodes.at + 1) * sizeof *node;
        link.slot_size = offsetof(struct luajit_node, next);
        visit(context, &link);
    }
    return count;
}

static void each_upvalue(const struct heap *heap, uint64_t closure, heap_visitor *visit,
                         void *context)
{
    const struct luajit *vm = own(heap)->vm;
    struct luajit_function function;
    if (!luajit_read_function(vm, closure, &function) || !luajit_is_lua(&function))
        return;
    struct heap_link link = {
        .type = HEAP_TABLE, .object = function.closure.environment, .is_globals = true};
    visit(context, &link);
    struct luajit_variables names = luajit_variables_open(vm, function.proto.upvalue_names);
    for (unsigned i = 0; i < function.proto.upvalue_count; i++) {
        luajit_next_upvalue(&names);
        link = link_to(luajit_upvalue(vm, &function, i), names.name);
        visit(context, &link);
    }
}

static void visit_from(const struct luajit *vm, struct luajit_cursor cursor,
                       void (*visit)(void *context, const struct heap_frame *frame), void *context)
{
    for (unsigned i = 0; i < HEAP_MAX_FRAMES && cursor.base != cursor.bottom; i++) {
        if (cursor.has_function && luajit_holds_pc(&cursor.function, cursor.pc))
            visit(context, &(struct heap_frame){luajit_heap_function(&cursor.function), &cursor});
        if (luajit_cursor_next(vm, &cursor) == LUAJIT_LOST)
            return;
    }
}

static void each_frame(const struct heap *heap,
                       void (*visit)(void *context, const struct heap_frame *frame), void *context)
{
    const struct luajit *vm = own(heap)->vm;
    struct luajit_cursor cursor = *own(heap)->cursor;
    struct luajit_state state;
    uint64_t address, bottom = cursor.bottom;
    if (luajit_cursor_next(vm, &cursor) != LUAJIT_LOST)
        visit_from(vm, cursor, visit, context);
    if (!memory_u64(vm->memory, cursor.global + vm->facts->mode + LUAJIT_MODE_TO_MAIN, &address) ||
        !luajit_read_state(vm, address, &state) || state.global != cursor.global)
        return;
    luajit_cursor_open(&cursor, &state);
    if (cursor.bottom != bottom && luajit_cursor_load(vm, &cursor, state.base, 0))
        visit_from(vm, cursor, visit, context);
}

static void each_local(const struct heap *heap, const struct heap_frame *frame, heap_visitor *visit,
                       void *context)
{
    const struct luajit *vm = own(heap)->vm;
    const struct luajit_cursor *cursor = frame->place;
    const struct luajit_function *function = &cursor->function;
    uint64_t code = function->closure.code;
    uint32_t position = (uint32_t)((cursor->pc - code) / LUAJIT_INSTRUCTION) - 1;
    struct luajit_variables names = luajit_variables_open(vm, function->proto.local_names);
    for (unsigned slot = 0; slot <= UINT8_MAX && luajit_next_live_local(&names, position); slot++) {
        struct heap_link link = link_to(luajit_cursor_local(vm, cursor, slot), names.name);
        if (link.type == HEAP_FUNCTION && names.first)
            link.line = luajit_line(vm, function, code + names.first * 4ull);
        visit(context, &link);
    }
}

static void each_word(const struct heap *heap,
                      void (*visit)(void *context, uint64_t name, bool is_constant), void *context)
{
    const struct luajit *vm = own(heap)->vm;
    const struct luajit_proto *proto = &own(heap)->cursor->function.proto;
    struct luajit_variables names = luajit_variables_open(vm, proto->local_names);
    while (luajit_next_local(&names))
        visit(context, names.name, false);
    names = luajit_variables_open(vm, proto->upvalue_names);
    for (unsigned i = 0; i < proto->upvalue_count; i++) {
        luajit_next_upvalue(&names);
        visit(context, names.name, false);
    }
    for (unsigned i = 0; i < proto->object_count && i < HEAP_MAX_CONSTANTS; i++) {
        uint64_t string = luajit_string_constant(vm, proto, i);
        if (string)
            visit(context, string + LUAJIT_STRING_TEXT, true);
    }
}

static bool name_at_call(const struct heap *heap, char *name)
{
    const struct luajit_heap *whole = own(heap);
    return whole->caller &&
           luajit_name_called(whole->vm, whole->caller, &whole->cursor->function, name);
}

struct luajit_heap luajit_heap_open(const struct luajit *vm, const struct luajit_cursor *cursor,
                                    const struct luajit_cursor *caller)
{
    return (struct luajit_heap){{vm->memory, text_of, read_function, loaded, each_field,
                                 each_upvalue, each_frame, each_local, each_word, name_at_call},
                                vm,
                                cursor,
                                caller};
}
