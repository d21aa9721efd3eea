/* Tarantool's fibers. Each has a C stack of its own, and sleeps inside a call to C: its state has
 * not yielded, and keeps its C frames. Only the scheduler knows which fiber is running. */
#pragma once

#include "preload/walk/luajit/object.h"
#include "preload/walk/walker.h"

/* Warns if the program has fibers that cannot be read. */
__attribute__((cold)) bool luajit_fibers_are_known(const struct luajit *vm);

/* Whether the state is in use on another stack than the running fiber's. Takes two reads. */
__attribute__((cold)) bool luajit_fiber_sleeps(const struct luajit *vm,
                                               const struct luajit_state *state);

/* Walks the whole stack of that fiber. Of the states on it, the innermost stands for the fiber, and
 * the others give COROUTINE_EXITED, which counts for nothing. */
__attribute__((cold)) enum coroutine_state
luajit_fiber_look(const struct luajit *vm, uint64_t address, const struct luajit_state *state);
