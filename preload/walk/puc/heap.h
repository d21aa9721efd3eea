/* PUC Lua's side of preload/walk/heap.h. */
#pragma once

#include "preload/walk/heap.h"
#include "preload/walk/puc/calls.h"

struct puc_heap {
    struct heap heap;
    const struct puc *vm;
    const struct puc_cursor *cursor; /* at the function that is being named */
};

struct puc_heap puc_heap_open(const struct puc *vm, const struct puc_cursor *cursor);

struct heap_function puc_heap_function(const struct puc_function *function);
