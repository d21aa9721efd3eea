#include "preload/walk/luajit/variables.h"

enum {
    TEXT_BUDGET = 16384,
    FIRST_NAME_BYTE = 7, /* lower ones stand for the hidden variables of loops; 0 ends the list */
};

struct luajit_variables luajit_variables_open(const struct luajit *vm, uint64_t names)
{
    return (struct luajit_variables){.memory = vm->memory,
                                     .address = names,
                                     .limit = names ? names + TEXT_BUDGET : 0,
                                     .piece = 1};
}

/* Reads as zeros after a failure. */
static uint8_t next_byte(struct luajit_variables *text)
{
    uint64_t piece = text->address / LUAJIT_NAMES_PIECE * LUAJIT_NAMES_PIECE;
    if (text->address >= text->limit)
        return 0;
    if (piece != text->piece &&
        !memory_read(text->memory, piece, text->bytes, sizeof text->bytes)) {
        text->limit = 0;
        return 0;
    }
    text->piece = piece;
    return text->bytes[text->address++ - piece];
}

static uint32_t next_number(struct luajit_variables *text)
{
    uint32_t number = 0;
    for (unsigned shift = 0, byte = 0x80; byte & 0x80 && shift < 32; shift += 7) {
        byte = next_byte(text);
        number |= (byte & 0x7f) << shift;
    }
    return number;
}

/* Gives its first byte. */
static uint8_t next_name(struct luajit_variables *text)
{
    uint64_t address = text->address;
    uint8_t first = next_byte(text);
    text->name = first < FIRST_NAME_BYTE ? 0 : address;
    while (text->name && next_byte(text)) {
    }
    return first;
}

/* Each entry is a name, where it comes to life counted from the one before, and for how long. */
bool luajit_next_local(struct luajit_variables *variables)
{
    if (!next_name(variables))
        return false;
    variables->first += next_number(variables);
    variables->end = variables->first + next_number(variables);
    return true;
}

bool luajit_next_live_local(struct luajit_variables *variables, uint32_t position)
{
    while (luajit_next_local(variables) && variables->first <= position)
        if (position < variables->end)
            return true;
    return false;
}

void luajit_next_upvalue(struct luajit_variables *variables)
{
    next_name(variables);
}

uint64_t luajit_upvalue(const struct luajit *vm, const struct luajit_function *function,
                        unsigned index)
{
    uint64_t at = function->address + sizeof function->closure + index * 8ull;
    bool is_read = function->address && memory_u64(vm->memory, at, &at) &&
                   memory_u64(vm->memory, at + LUAJIT_UPVALUE_POINTER, &at) &&
                   memory_u64(vm->memory, at, &at);
    return is_read ? at : 0;
}
