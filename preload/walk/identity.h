/* The key and the name of a Lua function, for PUC Lua and LuaJIT.
 *
 * Two functions can differ in nothing but their names, and after a reload the second may even have
 * the addresses of the first. So a key stands for a function's content and for its holders' names.
 * Those take a search, whose result is remembered for as long as the chief holder stays the same.
 */
#pragma once

#include "preload/walk/heap.h"
#include "preload/walk/walk.h"

struct identity {
    uint64_t content; /* a digest that is the same wherever this code is loaded */
    uint64_t place;   /* a digest of the addresses of this copy */
};

/* Cheap. The key, if it is remembered and has been defined; else 0. */
uint64_t identity_recall(struct walk *walk, struct identity identity);

/* Searches, defines and remembers. `chunk` is as for chunk_read. Gives the key. */
uint64_t identity_define(struct walk *walk, struct identity identity, const struct heap *heap,
                         const struct heap_function *function, uint64_t chunk);
