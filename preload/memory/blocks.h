/* The blocks whose release must be noticed: those that were sampled, and each VM's registry.
 *
 * Lock-free, for any thread at any time. Only the thread that has just got a block adds it, and
 * only the one about to free it takes it out. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum block_kind {
    BLOCK_OF_VM,
    BLOCK_NATIVE,
    BLOCK_REGISTRY,
};

struct block {
    uint64_t serial;
    uint32_t vm; /* its number, or 0. Of native memory: the VM that was running */
    uint8_t kind;
};

enum {
    BLOCKS_FILTER_BITS = 16
};

/* How many of the blocks have each hash. Relaxed: a block goes from one thread to another only by
 * way of the host's own ordering. */
extern _Atomic uint8_t blocks_filter[1 << BLOCKS_FILTER_BITS] __attribute__((visibility("hidden")));

static inline _Atomic uint8_t *blocks_counter(uint64_t address)
{
    return &blocks_filter[(uint32_t)address * 0x9e3779b1u >> (32 - BLOCKS_FILTER_BITS)];
}

/* Nearly always false for a block that was never added. */
static inline bool blocks_may_hold(const void *address)
{
    return atomic_load_explicit(blocks_counter((uint64_t)address), memory_order_relaxed);
}

/* Before any other call. `is_stale` tells those whose place may be given to another. */
bool blocks_start(bool (*is_stale)(const struct block *block));

/* False if there is no room. */
bool blocks_add(uint64_t address, struct block block);

bool blocks_find(uint64_t address, struct block *block);
bool blocks_take(uint64_t address, struct block *block);

/* Zeroed memory that is touched only as it is used; NULL if there is none. */
void *blocks_map(uint64_t size);
