/* The names of a prototype's locals and upvalues, which are packed into it as text. */
#pragma once

#include "preload/walk/luajit/object.h"

enum {
    LUAJIT_NAMES_PIECE = 64
};

struct luajit_variables {
    uint64_t name;       /* the address of its text; 0 for a hidden variable of a loop */
    uint32_t first, end; /* of a local: the instructions at which it is live */

    /* Private. */
    struct memory *memory;
    uint64_t address, limit, piece;
    uint8_t bytes[LUAJIT_NAMES_PIECE];
};

/* `names` is a prototype's `local_names` or `upvalue_names`. */
struct luajit_variables luajit_variables_open(const struct luajit *vm, uint64_t names);

bool luajit_next_local(struct luajit_variables *variables);

/* The locals that are live at an instruction fill the slots in order. */
bool luajit_next_live_local(struct luajit_variables *variables, uint32_t position);

/* The prototype says how many there are. */
void luajit_next_upvalue(struct luajit_variables *variables);

/* An upvalue's value, or 0. */
uint64_t luajit_upvalue(const struct luajit *vm, const struct luajit_function *function,
                        unsigned index);
