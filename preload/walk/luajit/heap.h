/* LuaJIT's side of preload/walk/heap.h. A link's name is the address of its text. */
#pragma once

#include "preload/walk/heap.h"
#include "preload/walk/luajit/stack.h"

struct luajit_heap {
    struct heap heap;
    const struct luajit *vm;
    const struct luajit_cursor *cursor; /* at the function that is being named */
    const struct luajit_cursor *caller; /* or NULL */
};

struct luajit_heap luajit_heap_open(const struct luajit *vm, const struct luajit_cursor *cursor,
                                    const struct luajit_cursor *caller);

struct heap_function luajit_heap_function(const struct luajit_function *function);
