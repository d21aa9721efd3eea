/* What each kind of object refers to, as the collector sees it. */
#include "agent/heap/luajit/luajit_heap.h"

#include "preload/walk/luajit/heap.h"

static const struct luajit *vm_of(const struct script_heap *heap)
{
    return &((const struct luajit_heap *)heap)->vm;
}

static struct script_value value_at(const struct script_heap *heap, const uint8_t *bytes)
{
    uint64_t value = luajit_value(vm_of(heap), bytes_u64(bytes, 0)),
             tag = ~value >> LUAJIT_ADDRESS_BITS;
    enum script_kind kind = luajit_script_kind(tag);
    return kind == SCRIPT_KINDS
               ? (struct script_value){0}
               : (struct script_value){luajit_unbox(value, (enum luajit_kind)tag), kind};
}

static bool entry_at(const struct script_heap *heap, const uint8_t *node, struct script_value *key,
                     struct script_value *value)
{
    *key = value_at(heap, node + offsetof(struct luajit_node, key));
    *value = value_at(heap, node + offsetof(struct luajit_node, value));
    return luajit_value(vm_of(heap), bytes_u64(node, offsetof(struct luajit_node, value))) !=
           LUAJIT_NIL;
}

static struct script_table table_at(const struct script_heap *heap, uint64_t address)
{
    struct luajit_table table;
    if (!luajit_heap_object((const struct luajit_heap *)heap, address, LUAJIT_TABLE, &table,
                            sizeof table) ||
        table.kind != LUAJIT_TABLE)
        return (struct script_table){0};
    uint64_t count = table.node_mask ? table.node_mask + UINT64_C(1) : 0;
    const uint8_t *nodes = image_array(heap->image, table.nodes, count, sizeof(struct luajit_node));
    return (struct script_table){table.metatable, nodes, nodes ? count : 0,
                                 sizeof(struct luajit_node)};
}

static struct span string_at(const struct script_heap *heap, uint64_t address)
{
    const struct luajit *vm = vm_of(heap);
    const uint8_t *kind = image_at(heap->image, address + LUAJIT_WIDTH(vm, kind), 1);
    if (!kind || *kind != LUAJIT_STRING)
        return (struct span){"", 0};
    uint32_t length = image_u32(heap->image, address + vm->facts->string_length);
    const uint8_t *text = image_at(heap->image, luajit_text(vm, address), length);
    return text ? (struct span){(const char *)text, length} : (struct span){"", 0};
}

const struct script_decoder luajit_decoder = {false,    LUAJIT_SLOT, value_at,
                                              entry_at, table_at,    string_at};

static void table_edges(struct luajit_heap *heap, uint64_t address)
{
    struct luajit_table table;
    if (!luajit_heap_object(heap, address, LUAJIT_TABLE, &table, sizeof table))
        return;
    struct script_weakness weakness = script_table_edges(&heap->script, address);
    const uint8_t *items =
        image_array(heap->script.image, table.array, table.array_count, LUAJIT_SLOT);
    for (uint64_t i = 0; items && i < table.array_count; i++)
        script_item_edge(&heap->script, weakness, value_at(&heap->script, items + i * LUAJIT_SLOT));
}

static void closure_edges(struct luajit_heap *heap, uint64_t address)
{
    struct luajit_closure closure;
    if (!luajit_heap_object(heap, address, LUAJIT_FUNCTION, &closure, sizeof closure))
        return;
    script_edge(&heap->script, closure.environment, "[environment]");
    if (closure.builtin == LUAJIT_LUA_FUNCTION)
        script_closure_edges(
            &heap->script, address, closure.code - LUAJIT_WIDTH(&heap->vm, proto_size),
            address + LUAJIT_WIDTH(&heap->vm, lua_upvalues), closure.upvalue_count);
    else
        script_c_closure_edges(&heap->script,
                               address + LUAJIT_WIDTH(&heap->vm, c_function) + LUAJIT_SLOT,
                               closure.upvalue_count);
}

static void userdata_edges(const struct luajit_heap *heap, uint64_t address)
{
    struct luajit_userdata userdata;
    struct luajit_buffer buffer;
    if (!luajit_heap_object(heap, address, LUAJIT_USERDATA, &userdata, sizeof userdata))
        return;
    script_edge(&heap->script, userdata.metatable, "[metatable]");
    script_edge(&heap->script, userdata.environment, "[user value]");
    if (!luajit_read_buffer(heap, address, &userdata, &buffer))
        return;
    script_edge(&heap->script, buffer.state & LUAJIT_BUFFER_READS_SOURCE ? buffer.source : 0, NULL);
    script_edge(&heap->script, buffer.strings, NULL);
    script_edge(&heap->script, buffer.metatables, NULL);
}

/* False unless its objects, which lie below the constants' address, are in the image. */
static bool read_proto(const struct luajit_heap *heap, uint64_t address, struct luajit_proto *proto)
{
    if (!luajit_heap_object(heap, address, LUAJIT_PROTO, proto, sizeof *proto))
        return false;
    uint64_t size = proto->object_count * LUAJIT_WIDTH(&heap->vm, reference);
    return image_at(heap->script.image, proto->constants - size, size) != NULL;
}

/* They count from the lowest. */
static uint64_t constant(const struct luajit_heap *heap, const struct luajit_proto *proto,
                         uint64_t index)
{
    uint64_t below = (proto->object_count - index) * LUAJIT_WIDTH(&heap->vm, reference);
    return luajit_heap_reference(heap, proto->constants - below);
}

void luajit_note_constants(struct luajit_heap *heap, uint64_t address)
{
    struct luajit_proto proto;
    if (!read_proto(heap, address, &proto))
        return;
    for (uint64_t i = 0; i < proto.object_count; i++)
        script_note_constant(&heap->script, constant(heap, &proto, i));
}

static void proto_edges(const struct luajit_heap *heap, uint64_t address)
{
    struct luajit_proto proto;
    if (!read_proto(heap, address, &proto))
        return;
    for (uint64_t i = 0; i < proto.object_count; i++)
        script_edge(&heap->script, constant(heap, &proto, i), NULL);
    script_edge(&heap->script, proto.chunk, NULL);
}

static void trace_edges(const struct luajit_heap *heap, uint64_t address)
{
    struct luajit_trace trace;
    if (!luajit_heap_object(heap, address, LUAJIT_TRACE, &trace, sizeof trace))
        return;
    script_edge(&heap->script, trace.start_proto, "[code]");
    for (uint64_t i = trace.first_constant; i < LUAJIT_FIRST_NON_CONSTANT; i++) {
        struct luajit_ir ir;
        uint64_t object = luajit_constant_at(&heap->vm, trace.instructions, i);
        if (luajit_heap_read(heap, trace.instructions + i * sizeof ir, &ir, sizeof ir) &&
            ir.opcode == LUAJIT_IR_OBJECT)
            script_edge(&heap->script, luajit_heap_reference(heap, object), "[constants]");
    }
}

/* A running Lua function keeps its place in registers. The VM has only where it last called out of
 * the interpreter, or where a trace began. Gives the end of the newest frame. */
static uint64_t open_frames(const struct luajit_heap *heap, uint64_t address,
                            const struct luajit_state *state, struct luajit_cursor *cursor)
{
    struct luajit_running running;
    uint64_t base = state->base, cframe = state->cframe & ~(uint64_t)LUAJIT_CFRAME_BITS;
    if (luajit_read_running(&heap->vm, state->global, &running) && running.state == address &&
        running.trace_base)
        base = running.trace_base;
    luajit_cursor_open(&heap->vm, cursor, state);
    if (!luajit_cursor_load(&heap->vm, cursor, base, 0))
        cursor->base = cursor->bottom;
    if (!cursor->has_function || !luajit_is_lua(&cursor->function))
        return state->top;
    uint64_t pc = luajit_heap_reference(heap, cframe + heap->vm.facts->cframe.pc);
    cursor->pc = luajit_holds_pc(&cursor->function, pc) ? pc : 0;
    return base + cursor->function.proto.frame_slots * (uint64_t)LUAJIT_SLOT;
}

static void thread_edges(struct luajit_heap *heap, uint64_t address)
{
    struct luajit_state state;
    struct luajit_cursor cursor;
    if (!luajit_heap_object(heap, address, LUAJIT_STATE, &state, sizeof state))
        return;
    script_edge(&heap->script, state.environment, "[environment]");
    uint64_t top = open_frames(heap, address, &state, &cursor), newest = cursor.base;
    for (unsigned i = 0; i < WALK_SCRIPT_BUDGET && cursor.base != cursor.bottom; i++) {
        if (cursor.has_function && luajit_is_lua(&cursor.function))
            script_add_frame(&heap->script,
                             &(struct script_frame){
                                 luajit_heap_function(&heap->vm, &cursor.function, &cursor),
                                 cursor.base, .is_behind = cursor.base == newest || !cursor.pc});
        if (cursor.has_function && heap->vm.is_narrow) /* its slot is no value */
            objects_edge(
                heap->script.objects,
                &(struct edge){cursor.function.address, step_text("[stack]"), .is_passing = true});
        if (luajit_cursor_next(&heap->vm, &cursor) == LUAJIT_LOST)
            break;
    }
    script_stack_edges(&heap->script, cursor.bottom, top < cursor.end ? top : cursor.end);
}

static void upvalue_edge(const struct luajit_heap *heap, uint64_t address)
{
    uint64_t slot = luajit_heap_reference(heap, address + LUAJIT_WIDTH(&heap->vm, upvalue_pointer));
    const uint8_t *value = image_at(heap->script.image, slot, LUAJIT_SLOT);
    if (value)
        script_edge(&heap->script, value_at(&heap->script, value).object, NULL);
}

void luajit_each_edge(void *self, struct object object)
{
    switch (object.kind) {
    case SCRIPT_TABLE:
        table_edges(self, object.address);
        break;
    case SCRIPT_FUNCTION:
        closure_edges(self, object.address);
        break;
    case SCRIPT_USERDATA:
        userdata_edges(self, object.address);
        break;
    case SCRIPT_PROTO:
        proto_edges(self, object.address);
        break;
    case SCRIPT_TRACE:
        trace_edges(self, object.address);
        break;
    case SCRIPT_THREAD:
        thread_edges(self, object.address);
        break;
    default:
        upvalue_edge(self, object.address);
    }
}
