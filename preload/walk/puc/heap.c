#include "preload/walk/puc/heap.h"

enum {
    OLD_CONSTANT_BIT = 256,
    MAX_OPERANDS = 255, /* that follow a closure's instruction in 5.1 */
};

static const struct puc_layout *layout_of(const struct heap *heap)
{
    return ((const struct puc *)heap->vm)->layout;
}

struct heap_link puc_heap_link(struct puc_value value)
{
    static const uint8_t types[PUC_TYPE_MASK + 1] = {
        [PUC_TYPE_STRING] = HEAP_STRING,
        [PUC_TYPE_TABLE] = HEAP_TABLE,
        [PUC_TYPE_FUNCTION] = HEAP_FUNCTION,
        [PUC_TYPE_USERDATA] = HEAP_USERDATA,
    };
    return (struct heap_link){.type = types[value.tag & PUC_TYPE_MASK], .object = value.bits};
}

static uint64_t text_of(const struct heap *heap, uint64_t name)
{
    return puc_string_text(heap->vm, name);
}

static bool read_function(const struct heap *heap, uint64_t closure, struct heap_function *out)
{
    struct puc_call call = {0};
    uint8_t tag;
    if (!memory_is_pointer(closure) || !memory_u8(heap->memory, closure + PUC_OBJECT_TAG, &tag) ||
        tag != PUC_TYPE_FUNCTION ||
        !puc_function_read(heap->vm, (struct puc_value){closure, PUC_TAG_LUA_CLOSURE},
                           &call.function))
        return false;
    *out = puc_heap_function(&call);
    out->call = NULL;
    return call.function.is_lua;
}

static bool read_table(const struct heap *heap, uint64_t table, struct heap_table *out)
{
    const struct puc_layout *layout = layout_of(heap);
    uint8_t bytes[PUC_OBJECT_SIZE];
    if (!memory_is_pointer(table) ||
        !memory_read(heap->memory, table, bytes, layout->table_nodes + sizeof(uint64_t)) ||
        bytes[PUC_OBJECT_TAG] != PUC_TYPE_TABLE)
        return false;
    *out = (struct heap_table){.nodes = bytes_u64(bytes, layout->table_nodes),
                               .count = UINT64_C(1) << bytes[PUC_TABLE_LOG_SIZE] % 64,
                               .node_size = layout->node_size,
                               .slot_size = PUC_NODE_KEY + sizeof(uint64_t)};
    return memory_u64(heap->memory, table + layout->table_metatable, &out->metatable);
}

static struct heap_link read_node(const struct heap *heap, const uint8_t *node)
{
    struct heap_link link =
        puc_heap_link((struct puc_value){bytes_u64(node, 0), node[PUC_VALUE_TAG]});
    if ((node[layout_of(heap)->node_key_tag] & PUC_TYPE_MASK) == PUC_TYPE_STRING &&
        node[PUC_VALUE_TAG] & PUC_TYPE_MASK)
        link.name = bytes_u64(node, PUC_NODE_KEY);
    return link;
}

/* The pointer in a field of an object, or 0. */
static uint64_t follow(const struct heap *heap, uint64_t object, uint64_t field)
{
    uint64_t pointer;
    return memory_is_pointer(object) && memory_u64(heap->memory, object + field, &pointer) ? pointer
                                                                                           : 0;
}

static uint64_t address_of(const struct heap *heap, const struct heap_function *function,
                           enum heap_place place, uint64_t index)
{
    const struct puc_layout *layout = layout_of(heap);
    const struct puc_call *call = function->call;
    switch (place) {
    case HEAP_REGISTER:
        return layout->version < 504
                   ? follow(heap, call->address, layout->call.base) + index * PUC_VALUE_SIZE
                   : follow(heap, call->address, layout->call.function) +
                         (index + 1) * PUC_VALUE_SIZE;
    case HEAP_UPVALUE:
        return follow(
            heap,
            follow(heap, function->closure, layout->closure.target + (index + 1) * sizeof index),
            layout->upvalue_value);
    case HEAP_CONSTANT:
        return index < call->function.constant_count
                   ? follow(heap, function->prototype, layout->proto.constants) +
                         index * PUC_VALUE_SIZE
                   : 0;
    default:
        return place == HEAP_REGISTRY ? heap->global + layout->global_registry : 0;
    }
}

static struct heap_link read_value(const struct heap *heap, const struct heap_function *function,
                                   enum heap_place place, unsigned index)
{
    uint8_t environment = layout_of(heap)->closure.environment;
    struct puc_value value = {0};
    if (place == HEAP_ENVIRONMENT && environment)
        value = (struct puc_value){follow(heap, function->closure, environment), PUC_TYPE_TABLE};
    else
        puc_value_read(heap->vm, address_of(heap, function, place, index), &value);
    return puc_heap_link(value);
}

static void open_variables(const struct heap *heap, const struct heap_function *function,
                           struct heap_variables *variables)
{
    const struct puc_layout *layout = layout_of(heap);
    bool is_local = variables->place == HEAP_REGISTER;
    uint8_t count = is_local ? layout->proto.local_count : layout->proto.upvalue_count;
    variables->next =
        follow(heap, function->prototype, is_local ? layout->proto.locals : layout->proto.upvalues);
    if (!memory_u32(heap->memory, function->prototype + count, &variables->left))
        variables->left = 0;
}

static bool read_variable(const struct heap *heap, struct heap_variables *variables)
{
    struct {
        uint64_t name;
        uint32_t first, end; /* only of a local */
    } entry = {0};
    bool is_local = variables->place == HEAP_REGISTER;
    variables->slot = variables->next;
    variables->next += is_local ? sizeof entry : layout_of(heap)->proto.upvalue_size;
    if (!memory_read(heap->memory, variables->slot, &entry,
                     is_local ? sizeof entry : sizeof entry.name))
        return false;
    variables->name = entry.name, variables->first = entry.first, variables->end = entry.end;
    return true;
}

struct fields {
    unsigned op, a, b, c, bx;
    bool c_is_constant;
    int jump;
};

static struct fields fields_at(const struct heap *heap, const struct heap_function *frame,
                               uint32_t index)
{
    const struct puc_layout *layout = layout_of(heap);
    uint32_t bits;
    if (!memory_u32(heap->memory, frame->code + index * sizeof bits, &bits))
        return (struct fields){.op = UINT32_MAX, .a = UINT32_MAX};
    unsigned op = puc_opcode(heap->vm, bits);
    if (layout->version >= 504)
        return (struct fields){
            .op = op,
            .a = bits >> 7 & 0xff,
            .b = bits >> 16 & 0xff,
            .c = bits >> 24,
            .c_is_constant = op != layout->op.self || layout->version > 504 || bits >> 15 & 1,
            .jump = (int)(bits >> 7) - 0xffffff,
        };
    return (struct fields){
        .op = op,
        .a = bits >> 6 & 0xff,
        .b = bits >> 23,
        .c = bits >> 14 & 0xff,
        .bx = bits >> 14,
        .c_is_constant = bits >> 14 & OLD_CONSTANT_BIT,
        .jump = (int)(bits >> 14) - 0x1ffff,
    };
}

/* Whether it is no instruction, but belongs to an earlier one. */
static bool is_operand(const struct heap *heap, const struct heap_function *frame, uint32_t index,
                       struct fields fields)
{
    const struct puc_layout *layout = layout_of(heap);
    if (!layout->op.closure)
        return fields.op == layout->op.extra_argument;
    uint32_t first = index;
    while (first && index - first < MAX_OPERANDS && !fields.a &&
           fields.op == layout->op.get_upvalue)
        fields = fields_at(heap, frame, --first);
    return first != index && fields.op == layout->op.closure;
}

static struct heap_instruction decode(const struct heap *heap, const struct heap_function *frame,
                                      uint32_t index)
{
    const struct puc_layout *layout = layout_of(heap);
    struct fields fields = fields_at(heap, frame, index);
    unsigned op = fields.op;
    bool is_global = op == layout->op.get_global;
    struct heap_instruction out = {
        .target = fields.a,
        .place = is_global || op == layout->op.get_upvalue ? HEAP_UPVALUE : HEAP_REGISTER,
        .source = fields.b,
        .has_key = (is_global || op == layout->op.get_field || op == layout->op.self) &&
                   fields.c_is_constant,
        .key = fields.c,
        .distance = fields.jump,
        .is_method = op == layout->op.self,
    };
    if (is_global && layout->version == 501)
        out.place = HEAP_ENVIRONMENT, out.has_key = true, out.key = fields.bx;
    if (op == layout->op.jump)
        out.kind = HEAP_JUMPS;
    else if (op - layout->op.call <= 1u)
        out.kind = HEAP_CALLS;
    else if (is_operand(heap, frame, index, fields))
        out.kind = HEAP_NO_TARGET;
    else if (out.has_key || op == layout->op.move || op == layout->op.get_upvalue)
        out.kind = HEAP_LOADS;
    else if (op == layout->op.set_upvalue)
        out.kind = HEAP_STORES;
    else if (op == layout->op.get_index || (is_global && layout->version < 504))
        out.kind = HEAP_INDEXES;
    else if (op == layout->op.spread)
        out.kind = HEAP_SPREADS;
    return out;
}

static uint32_t line_at(const struct heap *heap, const struct heap_function *frame, uint64_t pc)
{
    return puc_function_line(heap->vm, &((const struct puc_call *)frame->call)->function, pc);
}

static bool visit_call(const struct puc_call *call, heap_frame_visitor *visit, void *context)
{
    struct heap_function frame = puc_heap_function(call);
    if (call->function.is_lua)
        visit(context, &frame);
    return call->function.is_lua;
}

/* Leaves out the cursor's own call: a state's newest may have a stale program counter. */
static void visit_callers(const struct puc *vm, struct puc_cursor *cursor,
                          heap_frame_visitor *visit, void *context)
{
    for (unsigned visited = 0; cursor->has_caller && visited < HEAP_MAX_FRAMES;
         puc_cursor_advance(vm, cursor))
        visited += visit_call(&cursor->caller, visit, context);
}

static void each_frame(const struct heap *heap, heap_frame_visitor *visit, void *context)
{
    const struct puc *vm = heap->vm;
    struct puc_cursor cursor = *(const struct puc_cursor *)heap->cursor;
    struct puc_state state = cursor.state;
    if (!cursor.has_call) /* it is about to be called */
        puc_cursor_open(vm, &state, &cursor);
    visit_callers(vm, &cursor, visit, context);
    uint64_t main_state = heap->global - (uint64_t)(int64_t)vm->facts->main_to_global;
    if (main_state == state.address || !puc_state_read(vm, main_state, &state) ||
        state.global != heap->global)
        return;
    puc_cursor_open(vm, &state, &cursor);
    visit_callers(vm, &cursor, visit, context);
}

static bool visit_caller(const struct heap *heap, heap_frame_visitor *visit, void *context)
{
    const struct puc_cursor *cursor = heap->cursor;
    const struct puc_call *call = &cursor->call;
    /* A hook or a finalizer runs on top of any instruction, in a luaV_execute of its own. */
    return cursor->has_caller && visit_call(&cursor->caller, visit, context) && !call->is_tail &&
           (!call->function.is_lua || !call->is_entry || puc_layout_always_enters(layout_of(heap)));
}

const struct heap_reader puc_reader = {1,         text_of,    read_function,  read_table,
                                       read_node, read_value, open_variables, read_variable,
                                       decode,    line_at,    each_frame,     visit_caller};
