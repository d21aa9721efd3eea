/* Finding the innermost frame of a running state. The state's own `base` is up to date only while
 * the VM is in certain calls to C: otherwise it is in a register, or implied by a trace. */
#pragma once

#include "preload/walk/luajit/stack.h"

/* A C frame that is the newest of its state. */
struct luajit_activation {
    struct luajit_cframe cframe;
    struct luajit_state state;
    uint32_t at;  /* its native frame, or native_count if the native walk did not reach it */
    int32_t mode; /* an enum luajit_mode or a trace's number; that of the VM's innermost C frame */
};

/* Each puts an opened cursor on the frame. LUAJIT_CROSSED means that the C frame is being set up
 * or left, and the cursor is on a frame of the previous one. */
enum luajit_move luajit_top_interpreted(const struct luajit *vm,
                                        const struct luajit_activation *activation,
                                        struct luajit_cursor *cursor);

/* `base` is that of the running trace. The cursor may come to point at `overlay`. */
enum luajit_move luajit_top_compiled(const struct luajit *vm,
                                     const struct luajit_activation *activation, uint64_t base,
                                     struct luajit_cursor *cursor, struct luajit_overlay *overlay);

/* The Lua function from which the running trace is making a call through the FFI. */
bool luajit_compiled_caller(const struct luajit *vm, const struct luajit_activation *activation,
                            struct luajit_function *function);
