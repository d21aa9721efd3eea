#include "preload/walk/luajit/heap.h"

enum {
    NAMES_PIECE = 64,
    NAMES_BUDGET = 16384,
    FIRST_NAME_BYTE = 7, /* lower ones stand for the hidden variables of loops; 0 ends the list */

    OP_STRING = 39,
    OP_SET_UPVALUE = 46,
    OP_GET_INDEX = 56,
};

struct heap_link luajit_heap_link(const struct luajit *vm, uint64_t value)
{
    uint64_t object;
    if ((object = luajit_unbox(value, LUAJIT_STRING)))
        return (struct heap_link){.type = HEAP_STRING, .object = luajit_text(vm, object)};
    if ((object = luajit_unbox(value, LUAJIT_TABLE)))
        return (struct heap_link){.type = HEAP_TABLE, .object = object};
    object = luajit_unbox(value, LUAJIT_FUNCTION);
    return (struct heap_link){.type = object ? HEAP_FUNCTION : HEAP_OTHER, .object = object};
}

static uint64_t text_of(const struct heap *heap, uint64_t name)
{
    (void)heap;
    return name;
}

static bool read_function(const struct heap *heap, uint64_t closure, struct heap_function *out)
{
    struct luajit_function function;
    if (!luajit_read_function(heap->vm, closure, &function))
        return false;
    *out = luajit_heap_function(heap->vm, &function, NULL);
    return luajit_is_lua(&function);
}

static bool read_table(const struct heap *heap, uint64_t address, struct heap_table *out)
{
    struct luajit_table table;
    if (!luajit_read(heap->vm, address, LUAJIT_TABLE, &table, sizeof table))
        return false;
    *out = (struct heap_table){table.metatable, table.nodes, table.node_mask + UINT64_C(1),
                               sizeof(struct luajit_node), offsetof(struct luajit_node, next)};
    return true;
}

static struct heap_link read_node(const struct heap *heap, const uint8_t *node)
{
    const struct luajit *vm = heap->vm;
    uint64_t value = luajit_value(vm, bytes_u64(node, offsetof(struct luajit_node, value)));
    struct heap_link link = luajit_heap_link(vm, value),
                     key = luajit_heap_link(
                         vm, luajit_value(vm, bytes_u64(node, offsetof(struct luajit_node, key))));
    link.name = value != LUAJIT_NIL && key.type == HEAP_STRING ? key.object : 0;
    return link;
}

/* The reference in a field of an object, or 0. */
static uint64_t follow(const struct luajit *vm, uint64_t object, uint64_t field)
{
    uint64_t word;
    return memory_is_pointer(object) && luajit_read_reference(vm, object + field, &word) ? word : 0;
}

static uint64_t value_at(const struct luajit *vm, uint64_t address)
{
    uint64_t value;
    return memory_is_pointer(address) && luajit_read_value(vm, address, &value) ? value : 0;
}

/* Objects lie below the constants' address, and have no tags there. */
static uint64_t constant(const struct luajit *vm, const struct luajit_proto *proto, uint64_t index)
{
    struct luajit_object header;
    uint64_t object = index < proto->object_count
                          ? follow(vm, proto->constants, ~index * LUAJIT_WIDTH(vm, reference))
                          : 0;
    return luajit_read(vm, object, LUAJIT_STRING, &header, sizeof header)
               ? luajit_box(object, LUAJIT_STRING)
               : 0;
}

static struct heap_link read_value(const struct heap *heap, const struct heap_function *function,
                                   enum heap_place place, unsigned index)
{
    const struct luajit *vm = heap->vm;
    const struct luajit_cursor *cursor = function->call;
    struct luajit_closure closure;
    uint64_t object;
    switch (place) {
    case HEAP_REGISTER:
        return luajit_heap_link(vm, luajit_cursor_local(vm, cursor, index));
    case HEAP_UPVALUE:
        object = follow(vm, function->closure,
                        LUAJIT_WIDTH(vm, lua_upvalues) + index * LUAJIT_WIDTH(vm, reference));
        object = follow(vm, object, LUAJIT_WIDTH(vm, upvalue_pointer));
        return luajit_heap_link(vm, value_at(vm, object));
    case HEAP_ENVIRONMENT:
        object = luajit_read(vm, function->closure, LUAJIT_FUNCTION, &closure, sizeof closure)
                     ? closure.environment
                     : 0;
        return luajit_heap_link(vm, luajit_box(object, LUAJIT_TABLE));
    case HEAP_CONSTANT:
        return luajit_heap_link(vm, constant(vm, &cursor->function.proto, index));
    default:
        return luajit_heap_link(
            vm, vm->facts->registry ? value_at(vm, heap->global + vm->facts->registry) : 0);
    }
}

/* The names are packed into the prototype as text. */
static void open_variables(const struct heap *heap, const struct heap_function *function,
                           struct heap_variables *variables)
{
    struct luajit_proto proto;
    bool is_local = variables->place == HEAP_REGISTER;
    if (!luajit_read(heap->vm, function->prototype, LUAJIT_PROTO, &proto, sizeof proto))
        return;
    variables->left = is_local ? UINT32_MAX : proto.upvalue_count;
    variables->next = is_local ? proto.local_names : proto.upvalue_names;
    variables->limit = variables->next ? variables->next + NAMES_BUDGET : 0;
}

struct packed {
    struct memory *memory;
    struct heap_variables *variables;
    uint64_t piece;
    uint8_t bytes[NAMES_PIECE];
};

/* Reads as zeros after a failure. */
static uint8_t next_byte(struct packed *text)
{
    struct heap_variables *variables = text->variables;
    uint64_t piece = variables->next / NAMES_PIECE * NAMES_PIECE;
    if (variables->next < variables->limit && piece != text->piece &&
        !memory_read(text->memory, piece, text->bytes, sizeof text->bytes))
        variables->limit = 0;
    text->piece = piece;
    return variables->next < variables->limit ? text->bytes[variables->next++ - piece] : 0;
}

static uint32_t next_number(struct packed *text)
{
    uint32_t number = 0;
    for (unsigned shift = 0, byte = 0x80; byte & 0x80 && shift < 32; shift += 7) {
        byte = next_byte(text);
        number |= (byte & 0x7f) << shift;
    }
    return number;
}

/* After a local's name: where it comes to life counted from the one before, and for how long. */
static bool read_variable(const struct heap *heap, struct heap_variables *variables)
{
    struct packed text = {.memory = heap->memory, .variables = variables, .piece = 1};
    uint64_t address = variables->next;
    uint8_t first = next_byte(&text);
    variables->name = first < FIRST_NAME_BYTE ? 0 : address;
    while (variables->name && next_byte(&text)) {
    }
    if (variables->place == HEAP_UPVALUE)
        return true;
    variables->first += next_number(&text);
    variables->end = variables->first + next_number(&text);
    return first;
}

static struct heap_instruction decode(const struct heap *heap, const struct heap_function *frame,
                                      uint32_t index)
{
    struct {
        uint8_t opcode, a, c, b;
    } bits;
    if (!memory_read(heap->memory, frame->code + index * sizeof bits, &bits, sizeof bits))
        return (struct heap_instruction){.kind = HEAP_NO_TARGET};
    unsigned d = (unsigned)bits.b << 8 | bits.c;
    switch (bits.opcode) {
    case LUAJIT_OP_MOVE:
        return (struct heap_instruction){HEAP_LOADS, bits.a, HEAP_REGISTER, .source = d};
    case LUAJIT_OP_GET_UPVALUE:
        return (struct heap_instruction){HEAP_LOADS, bits.a, HEAP_UPVALUE, .source = d};
    case LUAJIT_OP_GET_GLOBAL:
        return (struct heap_instruction){HEAP_LOADS, bits.a, HEAP_ENVIRONMENT, .has_key = true,
                                         .key = d};
    case LUAJIT_OP_GET_FIELD:
        return (struct heap_instruction){HEAP_LOADS, bits.a,          HEAP_REGISTER,
                                         bits.b,     .has_key = true, .key = bits.c};
    case OP_STRING:
        return (struct heap_instruction){HEAP_QUOTES, bits.a, .key = d};
    case OP_SET_UPVALUE:
        return (struct heap_instruction){HEAP_STORES, d, HEAP_UPVALUE, .source = bits.a};
    case OP_GET_INDEX:
        return (struct heap_instruction){HEAP_INDEXES, bits.a, HEAP_REGISTER, bits.b,
                                         .key = bits.c};
    case LUAJIT_OP_VARARGS:
        return (struct heap_instruction){HEAP_SPREADS, .target = bits.a};
    case LUAJIT_OP_JUMP:
    case LUAJIT_OP_CLOSE:
        return (struct heap_instruction){HEAP_JUMPS, .distance = (int)d - LUAJIT_JUMP_BIAS};
    default:
        return (struct heap_instruction){
            bits.opcode >= LUAJIT_OP_FIRST_CALL && bits.opcode <= LUAJIT_OP_LAST_CALL ? HEAP_CALLS
                                                                                      : HEAP_WRITES,
            .target = bits.a};
    }
}

static uint32_t line_at(const struct heap *heap, const struct heap_function *frame, uint64_t pc)
{
    return luajit_line(heap->vm, &((const struct luajit_cursor *)frame->call)->function, pc);
}

static void visit_frame(const struct luajit *vm, const struct luajit_cursor *cursor,
                        heap_frame_visitor *visit, void *context)
{
    if (!cursor->has_function || !luajit_holds_pc(&cursor->function, cursor->pc))
        return;
    struct heap_function frame = luajit_heap_function(vm, &cursor->function, cursor);
    visit(context, &frame);
}

static void visit_from(const struct luajit *vm, struct luajit_cursor *cursor,
                       heap_frame_visitor *visit, void *context)
{
    for (unsigned i = 0; i < HEAP_MAX_FRAMES && cursor->base != cursor->bottom; i++) {
        visit_frame(vm, cursor, visit, context);
        if (luajit_cursor_next(vm, cursor) == LUAJIT_LOST)
            return;
    }
}

static void each_frame(const struct heap *heap, heap_frame_visitor *visit, void *context)
{
    const struct luajit *vm = heap->vm;
    struct luajit_cursor cursor = *(const struct luajit_cursor *)heap->cursor;
    struct luajit_state state;
    uint64_t bottom = cursor.bottom;
    if (luajit_cursor_next(vm, &cursor) != LUAJIT_LOST)
        visit_from(vm, &cursor, visit, context);
    uint64_t main_state =
        vm->facts->main_state ? follow(vm, heap->global, vm->facts->main_state) : 0;
    if (!luajit_read_state(vm, main_state, &state) || state.global != heap->global)
        return;
    luajit_cursor_open(vm, &cursor, &state);
    if (cursor.bottom != bottom && luajit_cursor_load(vm, &cursor, state.base, 0))
        visit_from(vm, &cursor, visit, context);
}

/* LuaJIT keeps no trace of a tail call. */
static bool visit_caller(const struct heap *heap, heap_frame_visitor *visit, void *context)
{
    struct luajit_cursor cursor = *(const struct luajit_cursor *)heap->cursor;
    if (luajit_cursor_next(heap->vm, &cursor) == LUAJIT_MOVED)
        visit_frame(heap->vm, &cursor, visit, context);
    return false;
}

/* The first argument follows the frame's head. */
#define READER(head_slots)                                                                         \
    {                                                                                              \
        head_slots, text_of, read_function, read_table, read_node, read_value, open_variables,     \
            read_variable, decode, line_at, each_frame, visit_caller                               \
    }

const struct heap_reader luajit_readers[2] = {READER(2), READER(1)};
