/* The function that will really handle a piece of work, behind those that only pass it on. */
#pragma once

#include "preload/walk/lua/heap.h"

enum {
    HANDLER_ARGUMENTS = 8
};

struct handler_arguments {
    struct heap_link values[HANDLER_ARGUMENTS];
    unsigned count;
};

/* Gives the closure of a Lua function. `function` is about to be called, and has a `call`. It is
 * the answer itself unless its code shows another. */
uint64_t handler_find(const struct heap *heap, const struct heap_function *function,
                      const struct handler_arguments *arguments);
