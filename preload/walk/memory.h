/* Reading a profiled process. The implementation is chosen at link time: this process in the
 * library, another one in the agent, a snapshot in tests. Any address may be given. */
#pragma once

#include "preload/arch/arch.h"

struct memory;

/* Async-signal-safe in the library. False if any byte is unreadable; `out` is then undefined. */
bool memory_read(struct memory *memory, uint64_t address, void *out, size_t size)
    __attribute__((warn_unused_result));

struct memory_word {
    uint64_t address, value;
};

/* How many of the words, from the first, the process has. If one is unreadable it may be fewer. */
size_t memory_holds(struct memory *memory, const struct memory_word *words, size_t count);

/* How many aligned words hold these bytes. */
static inline size_t memory_word_count(uint64_t address, size_t size)
{
    return size ? (address % 8 + size + 7) / 8 : 0;
}

static inline bool memory_u64(struct memory *memory, uint64_t address, uint64_t *out)
{
    return memory_read(memory, address, out, sizeof *out);
}

static inline bool memory_u32(struct memory *memory, uint64_t address, uint32_t *out)
{
    return memory_read(memory, address, out, sizeof *out);
}

static inline bool memory_u16(struct memory *memory, uint64_t address, uint16_t *out)
{
    return memory_read(memory, address, out, sizeof *out);
}

static inline bool memory_u8(struct memory *memory, uint64_t address, uint8_t *out)
{
    return memory_read(memory, address, out, sizeof *out);
}

/* Copies a NUL-terminated string, cut to fit `capacity` with its NUL, and gives its length. */
bool memory_string(struct memory *memory, uint64_t address, char *out, size_t capacity,
                   size_t *length);

/* Whether an address could be an aligned object's. Saves the cost of a fault. */
static inline bool memory_is_pointer(uint64_t address)
{
    return address >= 0x10000 && address < 1ull << CPU_ADDRESS_BITS && address % 8 == 0;
}

/* Fields of a structure that was read whole. */
static inline uint64_t bytes_u64(const void *bytes, size_t offset)
{
    uint64_t value;
    __builtin_memcpy(&value, (const char *)bytes + offset, sizeof value);
    return value;
}

static inline uint32_t bytes_u32(const void *bytes, size_t offset)
{
    uint32_t value;
    __builtin_memcpy(&value, (const char *)bytes + offset, sizeof value);
    return value;
}

static inline uint16_t bytes_u16(const void *bytes, size_t offset)
{
    uint16_t value;
    __builtin_memcpy(&value, (const char *)bytes + offset, sizeof value);
    return value;
}
