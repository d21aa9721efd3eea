/* PUC Lua's allocator and collector. */
#pragma once

#include "preload/walk/gc.h"
#include "preload/walk/walk.h"

/* The walker's `find_heap`. */
bool puc_find_heap(struct walk *walk, const struct runtime *runtime, uint64_t address,
                   struct vm_heap *heap);
