/* Finding the fields of LuaJIT's compiler in a scratch state, by making traces abort there. */
#pragma once

#include "preload/walk/luajit/object.h"

/* Runs a script, and gives the address of the object that it returns, or NULL. */
typedef const void *script_runner(void *state, const char *source);

/* Fills in facts->compiler, or leaves it empty. No trace is completed, so no machine code is made:
 * the process may be forbidden that. */
void luajit_compiler_learn(const struct luajit *vm, void *state, const uint8_t *global,
                           script_runner *run, struct luajit_facts *facts);
