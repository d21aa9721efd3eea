/* The frames of functions. A name is worked out once, when its key is not yet known. */
#pragma once

#include "preload/walk/luajit/stack.h"

struct frame luajit_frame(struct luajit *vm, const struct luajit_cursor *cursor);

/* Adds the cursor's frame at `at`, and its callers' on the same C frame. Gives LUAJIT_CROSSED, or
 * LUAJIT_LOST if they end too soon or outlast the budget. */
enum luajit_move luajit_add_frames(struct luajit *vm, struct luajit_cursor *cursor, uint32_t at,
                                   uint32_t *budget);

/* The machine code of a function that is not a Lua function, or 0. */
uint64_t luajit_native_code(const struct luajit *vm, const struct luajit_function *function);
