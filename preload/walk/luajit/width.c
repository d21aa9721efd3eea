#include "preload/walk/luajit/width.h"

#include "preload/walk/memory.h"

#include <string.h>

enum {
    HEADER_SIZE = 8,
    LIGHT_USERDATA = 3,
    LIGHT_USERDATA_SHIFT = 15,
};

#define INTEGER_TAG 0xfffeffffu

/* `size` bytes at `from` in a narrow object go to `to` in its struct. A size of 0 ends a list. */
struct field {
    uint8_t from, size, to;
};

/* clang-format off */
#define FIELD(type, name, from, size) {from, size, offsetof(struct luajit_##type, name)}
#define HEADER FIELD(object, next, 0, 4), FIELD(object, marked, 4, 4)

static const struct field object[] = {HEADER, {0}};
static const struct field state[] = {
    HEADER, FIELD(state, global, 8, 4), FIELD(state, base, 16, 8), FIELD(state, top, 24, 8),
    FIELD(state, stack, 36, 4), FIELD(state, environment, 44, 4), FIELD(state, cframe, 48, 8),
    FIELD(state, stack_slots, 56, 4), {0},
};
static const struct field proto[] = {
    HEADER, FIELD(proto, code_count, 8, 4), FIELD(proto, constants, 16, 4),
    FIELD(proto, object_count, 24, 4), FIELD(proto, size, 32, 4),
    FIELD(proto, upvalue_count, 36, 4), FIELD(proto, chunk, 40, 4),
    FIELD(proto, first_line, 44, 8), FIELD(proto, lines, 52, 4),
    FIELD(proto, upvalue_names, 56, 4), FIELD(proto, local_names, 60, 4), {0},
};
static const struct field closure[] = {
    HEADER, FIELD(closure, environment, 8, 4), FIELD(closure, code, 16, 4), {0},
};
static const struct field trace[] = {
    HEADER, FIELD(trace, instructions, 16, 8), FIELD(trace, first_constant, 24, 8),
    FIELD(trace, snapshots, 32, 8), FIELD(trace, map, 40, 8), FIELD(trace, start_proto, 48, 4),
    FIELD(trace, start_pc, 52, 4), FIELD(trace, start_instruction, 56, 8),
    FIELD(trace, code, 64, 8), FIELD(trace, stack_size, 78, 4), {0},
};
static const struct field table[] = {
    HEADER, FIELD(table, array, 8, 4), FIELD(table, metatable, 16, 4), FIELD(table, nodes, 20, 4),
    FIELD(table, array_count, 24, 8), {0},
};
static const struct field userdata[] = {
    HEADER, FIELD(userdata, environment, 8, 4), FIELD(userdata, size, 12, 4),
    FIELD(userdata, metatable, 16, 4), {0},
};
/* clang-format on */

static const struct shape {
    const struct field *fields;
    uint8_t size;
} shapes[] = {
    {object, HEADER_SIZE},
    [LUAJIT_STATE] = {state, 60},
    [LUAJIT_PROTO] = {proto, 64},
    [LUAJIT_FUNCTION] = {closure, 20},
    [LUAJIT_TRACE] = {trace, 82},
    [LUAJIT_TABLE] = {table, 32},
    [LUAJIT_USERDATA] = {userdata, 20},
};

static const struct shape *shape_of(enum luajit_kind kind, size_t size)
{
    bool is_whole = size > sizeof(struct luajit_object) && kind < sizeof shapes / sizeof *shapes &&
                    shapes[kind].fields;
    return is_whole ? &shapes[kind] : shapes;
}

size_t luajit_narrow_size(enum luajit_kind kind, size_t size)
{
    return shape_of(kind, size)->size;
}

void luajit_widen(enum luajit_kind kind, const uint8_t *narrow, void *out, size_t size)
{
    memset(out, 0, size);
    for (const struct field *field = shape_of(kind, size)->fields;
         field->size && field->to + field->size <= size; field++) {
        uint8_t *to = (uint8_t *)out + field->to;
        if (field->size == sizeof(uint64_t))
            memcpy(to, narrow + field->from, sizeof(uint64_t));
        else
            memcpy(to, narrow + field->from, sizeof(uint32_t));
    }
}

uint64_t luajit_widen_value(uint64_t value)
{
    uint32_t tag = (uint32_t)(value >> 32);
    uint64_t kind = tag == INTEGER_TAG ? LUAJIT_INTEGER : ~tag;
    if (tag < INTEGER_TAG)
        return value;
    if (kind < LIGHT_USERDATA)
        return ~(kind << LUAJIT_ADDRESS_BITS);
    return kind >> LIGHT_USERDATA_SHIFT ? ~(uint64_t)LIGHT_USERDATA << LUAJIT_ADDRESS_BITS
                                        : ~kind << LUAJIT_ADDRESS_BITS | (uint32_t)value;
}
