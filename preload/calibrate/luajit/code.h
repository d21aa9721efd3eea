/* Learning a LuaJIT's facts from the machine code of its interpreter. That is written in assembler,
 * so it is the same under every compiler, and it has the offsets of the global state built in. */
#pragma once

#include "preload/walk/luajit/layout.h"
#include "preload/walk/module.h"

enum {
    LUAJIT_CODE_MAX_SIZE = 32 * 1024
};

/* Finds the interpreter among the module's unwind entries. Needs no symbol. */
bool luajit_code_find(struct memory *memory, const struct module *module,
                      struct module_function *interpreter);

/* Each CPU's own file has the rest. These are the instructions with which that entry begins. */
extern const uint8_t luajit_code_rules[];
extern const size_t luajit_code_rules_size;

/* Fills in all that the code tells. False unless it is a GC64 interpreter. Not reentrant. */
bool luajit_code_read(struct memory *memory, const struct module *module,
                      const struct module_function *interpreter, struct luajit_facts *facts);
