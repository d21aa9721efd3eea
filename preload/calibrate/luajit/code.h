/* Learning a LuaJIT's facts from the machine code of its interpreter. That is written in assembler,
 * so it is the same under every compiler, and it has the offsets of the global state built in. */
#pragma once

#include "preload/walk/luajit/layout.h"
#include "preload/walk/module.h"

/* Finds the interpreter among the module's unwind entries. Needs no symbol. */
bool luajit_code_find(struct memory *memory, const struct module *module,
                      struct module_function *interpreter);

/* Fills in all that the code tells. False unless it is a GC64 interpreter. Not reentrant. */
bool luajit_code_read(struct memory *memory, const struct module *module,
                      const struct module_function *interpreter, struct luajit_facts *facts);
