/* A quick 64-bit hash, for keys that stand for content. Not for untrusted table keys. */
#pragma once

#include "preload/walk/memory.h"

/* `hash` must be a constant or a hash: for two addresses, the result tells only how they differ. */
static inline uint64_t hash_word(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
    return (hash ^ hash >> 32) * 0xd6e8feb86659fd93u + 1;
}

/* Half as much work, for a chain that ends in hash_word. */
static inline uint64_t hash_join(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
    return hash << 32 | hash >> 32;
}

static inline uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    size_t at = 0;
    for (; at + 8 < size; at += 8)
        hash = hash_word(hash, bytes_u64(bytes, at));
    if (size >= 8)
        return hash_word(hash + size, bytes_u64(bytes, size - 8));
    uint64_t tail = size;
    for (; at < size; at++)
        tail = tail << 8 | ((const uint8_t *)bytes)[at];
    return hash_word(hash, tail);
}
