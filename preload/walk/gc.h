/* Reading the allocator and the collector of a Lua VM. */
#pragma once

#include "preload/walk/memory.h"
#include "preload/wire/heap.h"

enum {
    GC_NARROW_BITS = 32 /* a VM with addresses of so many bits has counters as narrow */
};

struct vm_heap {
    uint64_t global;
    struct gc_layout layout;
    struct gc_status status;
};

/* Fills in the status. False if the memory cannot be read, or is no collector's. */
bool gc_read(struct memory *memory, struct vm_heap *heap);

/* The address of the registry table or the global state, from the word that holds it. */
static inline uint64_t gc_address(const struct gc_layout *layout, uint64_t word)
{
    return word & UINT64_MAX >> (64u - layout->address_bits) % 64;
}
