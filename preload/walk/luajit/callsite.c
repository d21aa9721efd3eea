/* Reading a caller's bytecode backwards, to see where it got the function that it calls. */
#include "preload/walk/luajit/name.h"
#include "preload/walk/luajit/table.h"
#include "preload/walk/luajit/variables.h"
#include "preload/walk/text.h"

enum {
    LOOK_BACK = 256, /* instructions */
    MAX_STEPS = 4,   /* copies and field accesses between a variable and the call */
};

struct instruction {
    uint8_t opcode, a, c, b;
};

static unsigned operand_d(struct instruction instruction)
{
    return (unsigned)instruction.b << 8 | instruction.c;
}

static void copy_name(const struct luajit *vm, uint64_t text, char *name)
{
    size_t size;
    if (!text || !text_read(vm->memory, text, name, NAME_MAX_SIZE, &size))
        name[0] = 0;
}

static bool name_local(const struct luajit *vm, const struct luajit_proto *proto, uint32_t position,
                       unsigned slot, char *name)
{
    struct luajit_variables locals = luajit_variables_open(vm, proto->local_names);
    while (luajit_next_live_local(&locals, position)) {
        if (slot-- == 0) {
            copy_name(vm, locals.name, name);
            return true;
        }
    }
    return false;
}

static uint64_t get_upvalue(const struct luajit *vm, const struct luajit_function *function,
                            unsigned index, char *name)
{
    struct luajit_variables upvalues = luajit_variables_open(vm, function->proto.upvalue_names);
    for (unsigned i = 0; i <= index && i <= UINT8_MAX; i++)
        luajit_next_upvalue(&upvalues);
    copy_name(vm, upvalues.name, name);
    return luajit_upvalue(vm, function, index);
}

static uint64_t get_field(const struct luajit *vm, const struct luajit_proto *proto, uint64_t table,
                          unsigned constant, char *name)
{
    uint64_t key = luajit_string_constant(vm, proto, constant);
    if (luajit_read_text(vm, key, name, NAME_MAX_SIZE))
        return luajit_table_get(vm, table, key);
    name[0] = 0;
    return 0;
}

static bool read_instruction(const struct luajit *vm, const struct luajit_function *function,
                             uint32_t position, struct instruction *instruction)
{
    return memory_read(vm->memory, function->closure.code + position * sizeof *instruction,
                       instruction, sizeof *instruction);
}

/* The last instruction before `position` that names a temporary is the one that filled it. */
static bool find_writer(const struct luajit *vm, const struct luajit_function *function,
                        uint32_t *position, unsigned slot, struct instruction *writer)
{
    for (unsigned i = 0; *position > 1 && i < LOOK_BACK; i++) {
        if (!read_instruction(vm, function, --*position, writer))
            break;
        if (writer->a == slot && writer->opcode != LUAJIT_OP_JUMP &&
            writer->opcode != LUAJIT_OP_CLOSE)
            return true;
    }
    return false;
}

/* Gives the name, perhaps empty, of what a slot holds at a position, and its value or 0. */
static uint64_t evaluate(const struct luajit *vm, const struct luajit_cursor *cursor,
                         uint32_t position, unsigned slot, unsigned steps, char *name)
{
    const struct luajit_function *function = &cursor->function;
    struct instruction writer;
    if (name_local(vm, &function->proto, position, slot, name))
        return luajit_cursor_local(vm, cursor, slot);
    name[0] = 0;
    if (steps == MAX_STEPS || !find_writer(vm, function, &position, slot, &writer))
        return 0;
    switch (writer.opcode) {
    case LUAJIT_OP_MOVE:
        return evaluate(vm, cursor, position, operand_d(writer), steps + 1, name);
    case LUAJIT_OP_GET_UPVALUE:
        return get_upvalue(vm, function, operand_d(writer), name);
    case LUAJIT_OP_GET_GLOBAL:
        return get_field(vm, &function->proto,
                         luajit_box(function->closure.environment, LUAJIT_TABLE), operand_d(writer),
                         name);
    case LUAJIT_OP_GET_FIELD:
        return get_field(vm, &function->proto,
                         evaluate(vm, cursor, position, writer.b, steps + 1, name), writer.c, name);
    default:
        return 0;
    }
}

bool luajit_name_called(const struct luajit *vm, const struct luajit_cursor *caller,
                        const struct luajit_function *function, char *name)
{
    struct instruction call;
    struct luajit_function called;
    if (!caller->has_function || !luajit_holds_pc(&caller->function, caller->pc))
        return false;
    uint32_t position = (uint32_t)((caller->pc - caller->function.closure.code) / sizeof call) - 1;
    if (!read_instruction(vm, &caller->function, position, &call) ||
        call.opcode < LUAJIT_OP_FIRST_CALL || call.opcode > LUAJIT_OP_LAST_CALL)
        return false;
    uint64_t value = evaluate(vm, caller, position, call.a, 0, name);
    return name[0] && luajit_read_function(vm, luajit_unbox(value, LUAJIT_FUNCTION), &called) &&
           (luajit_is_lua(function) ? called.closure.code == function->closure.code
                                    : called.address == function->address);
}
