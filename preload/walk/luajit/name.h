/* The frames of functions. A name is worked out once, when its key is not yet known. */
#pragma once

#include "preload/walk/luajit/stack.h"

/* The function at `cursor`. `caller` is the frame below, or NULL. */
struct frame luajit_frame(struct luajit *vm, const struct luajit_cursor *cursor,
                          const struct luajit_cursor *caller);

/* The machine code of a function that is not a Lua function, or 0. */
uint64_t luajit_native_code(const struct luajit *vm, const struct luajit_function *function);

/* The variable or field that `caller` calls, if it is seen to hold `function`: a tail call leaves
 * no trace of the function that made it. Fills NAME_MAX_SIZE bytes, or returns false. */
bool luajit_name_called(const struct luajit *vm, const struct luajit_cursor *caller,
                        const struct luajit_function *function, char *name);
