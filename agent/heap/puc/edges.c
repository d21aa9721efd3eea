/* What each kind of object refers to, as the collector sees it. */
#include "agent/heap/puc/puc_heap.h"

#include "preload/walk/puc/heap.h"

static void value_edge(const struct puc_heap *heap, uint64_t address, const char *frame)
{
    const uint8_t *value = image_at(heap->script.image, address, PUC_VALUE_SIZE);
    if (value)
        script_edge(&heap->script, heap->script.decoder->value_at(&heap->script, value).object,
                    frame);
}

static void table_edges(struct puc_heap *heap, uint64_t address, const uint8_t *table)
{
    struct script_weakness weakness = script_table_edges(&heap->script, address);
    struct puc_array array = puc_array_of(heap, table);
    for (uint64_t i = 0; i < array.count; i++)
        script_item_edge(&heap->script, weakness, puc_array_item(heap, array, i));
}

static void closure_edges(struct puc_heap *heap, uint64_t address, const uint8_t *closure)
{
    const struct puc_layout *layout = heap->vm.layout;
    uint64_t upvalues = address + layout->closure.target + sizeof(uint64_t);
    unsigned count = closure[layout->closure.upvalue_count];
    if (layout->closure.environment)
        script_edge(&heap->script, bytes_u64(closure, layout->closure.environment),
                    "[environment]");
    if (puc_is_c_closure(layout, closure))
        script_c_closure_edges(&heap->script, upvalues, count);
    else
        script_closure_edges(&heap->script, address, bytes_u64(closure, layout->closure.target),
                             upvalues, count);
}

static void userdata_edges(const struct puc_heap *heap, uint64_t address, const uint8_t *userdata)
{
    static const char frame[] = "[user value]";
    uint8_t first = heap->layout->userdata.value;
    script_edge(&heap->script, bytes_u64(userdata, heap->layout->userdata.metatable),
                "[metatable]");
    if (heap->version >= 504)
        for (uint64_t i = 0; i < bytes_u16(userdata, PUC_USER_VALUE_COUNT); i++)
            value_edge(heap, address + first + i * PUC_VALUE_SIZE, frame);
    else if (heap->version < 503 || userdata[PUC_USER_VALUE_COUNT] & PUC_COLLECTABLE)
        script_edge(&heap->script, bytes_u64(userdata, first), frame);
}

static struct puc_array part_of(const struct puc_heap *heap, const uint8_t *proto, unsigned field,
                                unsigned count_field, uint64_t item_size)
{
    uint64_t count = bytes_u32(proto, count_field);
    const uint8_t *bytes =
        image_array(heap->script.image, bytes_u64(proto, field), count, item_size);
    return (struct puc_array){bytes, bytes ? count : 0, item_size};
}

static struct puc_array constants_of(const struct puc_heap *heap, const uint8_t *proto)
{
    const struct puc_layout *layout = heap->vm.layout;
    return part_of(heap, proto, layout->proto.constants, layout->proto.constant_count,
                   PUC_VALUE_SIZE);
}

static uint64_t constant(const struct puc_heap *heap, struct puc_array constants, uint64_t index)
{
    return heap->script.decoder->value_at(&heap->script, constants.bytes + index * PUC_VALUE_SIZE)
        .object;
}

void puc_note_constants(struct puc_heap *heap, uint64_t proto)
{
    struct puc_array constants = constants_of(heap, puc_object_at(heap, proto, SCRIPT_PROTO));
    for (uint64_t i = 0; i < constants.count; i++)
        script_note_constant(&heap->script, constant(heap, constants, i));
}

static void proto_edges(const struct puc_heap *heap, const uint8_t *proto)
{
    const struct puc_layout *layout = heap->vm.layout;
    struct puc_array constants = constants_of(heap, proto);
    /* Each item of these begins with a pointer to an object. */
    const struct puc_array parts[] = {
        part_of(heap, proto, puc_children(layout), puc_child_count(layout), sizeof(uint64_t)),
        part_of(heap, proto, layout->proto.locals, layout->proto.local_count, PUC_LOCAL_SIZE),
        part_of(heap, proto, layout->proto.upvalues, layout->proto.upvalue_count,
                layout->proto.upvalue_size),
    };
    script_edge(&heap->script, bytes_u64(proto, layout->proto.source), NULL);
    for (uint64_t i = 0; i < constants.count; i++)
        script_edge(&heap->script, constant(heap, constants, i), NULL);
    for (const struct puc_array *part = parts; part < parts + sizeof parts / sizeof *parts; part++)
        for (uint64_t i = 0; i < part->count; i++)
            script_edge(&heap->script, bytes_u64(part->bytes, i * part->size), NULL);
}

/* While a Lua function runs, the state's top is not kept up, and nor is its program counter. */
static void thread_edges(struct puc_heap *heap, uint64_t address)
{
    const struct puc_layout *layout = heap->vm.layout;
    struct image *image = heap->script.image;
    struct puc_state state;
    struct puc_cursor cursor;
    if (!puc_state_read(&heap->vm, address, &state))
        return;
    if (heap->layout->state.globals)
        value_edge(heap, address + heap->layout->state.globals, "[environment]");
    uint64_t top = state.top;
    for (puc_cursor_open(&heap->vm, &state, &cursor); cursor.has_call;
         puc_cursor_advance(&heap->vm, &cursor)) {
        if (!cursor.call.function.is_lua)
            continue;
        uint64_t function = cursor.call.address + layout->call.function;
        struct script_frame frame = {puc_heap_function(&cursor.call),
                                     layout->version < 504
                                         ? image_u64(image, cursor.call.address + layout->call.base)
                                         : image_u64(image, function) + PUC_VALUE_SIZE,
                                     .is_behind = cursor.is_newest && !puc_layout_saves_pc(layout)};
        uint64_t frame_top = image_u64(image, function + sizeof(uint64_t));
        if (cursor.is_newest && frame_top > top && frame_top <= state.stack_last)
            top = frame_top;
        frame.function.call = NULL;
        script_add_frame(&heap->script, &frame);
    }
    script_stack_edges(&heap->script, state.stack, top);
}

void puc_each_edge(void *self, struct object object)
{
    struct puc_heap *heap = self;
    const uint8_t *bytes = puc_object_at(heap, object.address, object.kind);
    switch (bytes ? object.kind : SCRIPT_KINDS) {
    case SCRIPT_TABLE:
        table_edges(heap, object.address, bytes);
        break;
    case SCRIPT_FUNCTION:
        closure_edges(heap, object.address, bytes);
        break;
    case SCRIPT_USERDATA:
        userdata_edges(heap, object.address, bytes);
        break;
    case SCRIPT_PROTO:
        proto_edges(heap, bytes);
        break;
    case SCRIPT_THREAD:
        thread_edges(heap, object.address);
        break;
    case SCRIPT_UPVALUE:
        value_edge(heap, bytes_u64(bytes, heap->vm.layout->upvalue_value), NULL);
        break;
    default:
        break;
    }
}
