/* The key and the name of a function, by one policy for PUC Lua and LuaJIT: see docs/names.md.
 *
 * Two Lua functions can differ in nothing but their names, and after a reload the second may even
 * have the addresses of the first. So a key stands for a function's content and for its holders'
 * names. Those take a search, whose result is remembered while the chief holder stays the same. */
#pragma once

#include "preload/walk/lua/chunk.h"
#include "preload/walk/lua/heap.h"

/* The key of the heap's Lua function, with its name defined. Cheap after the first time. It
 * notes what the key depends on beyond the prototype and the text of its chunk's name. */
uint64_t naming_lua(struct walk *walk, struct chunk_memo *chunks, const struct heap *heap,
                    bool is_main_chunk);

/* After naming_lua: notes that text. */
static inline void naming_depend_on_chunk(struct walk *walk, uint64_t chunk)
{
    key_cache_note(walk, chunk);
}

struct naming_upvalues {
    uint64_t address; /* of the first one's bits */
    unsigned count, size;
    uint64_t ignored; /* a value that tells only which VM this is */
};

/* The key of a C function. Closures that share their code, such as a binding's trampolines, differ
 * in their upvalues. */
uint64_t naming_key_of_c(struct walk *walk, uint64_t code, struct naming_upvalues upvalues);

/* Defines the key of the heap's function, which no script has defined. Its name is the first of
 * `standard`, its place in package.loaded or in a cosocket, and `otherwise`; either text may be
 * NULL. Without any, it is the symbol of `code`, or else what the caller calls it. */
void naming_define_builtin(struct walk *walk, const struct heap *heap, uint64_t key, uint64_t code,
                           const char *standard, const char *otherwise);
