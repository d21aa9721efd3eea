/* Running scripts in the libluajit of this process, under the rig. */
#pragma once

#include "preload/walk/luajit/facts.h"
#include "tests/unit/rig/rig.h"

#include <luajit-2.1/lauxlib.h>

/* A cmocka group setup. */
int script_start(void **unused);

/* Resets the rig, and gives a state with the libraries open. */
lua_State *script_open(void);

/* Runs the source as the chunk "=t", and fails the test if that raises an error. */
void script_run(lua_State *state, const char *source);
