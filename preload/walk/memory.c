#include "preload/walk/memory.h"

enum {
    PIECE = 64
};

/* The number of bytes before the first NUL, or `size`. */
static size_t length_within(const char *text, size_t size)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    size_t at = 0;
    for (; at + sizeof ones <= size; at += sizeof ones) {
        uint64_t word = bytes_u64(text, at), zeros = (word - ones) & ~word & ones << 7;
        if (zeros)
            return at + (size_t)__builtin_ctzll(zeros) / 8;
    }
    while (at < size && text[at])
        at++;
    return at;
}

bool memory_string(struct memory *memory, uint64_t address, char *out, size_t capacity,
                   size_t *length)
{
    size_t size = 0;
    while (size + 1 < capacity) {
        /* No piece crosses into a page that the string does not reach. */
        size_t piece = CPU_MIN_PAGE - (address + size) % CPU_MIN_PAGE;
        piece = piece < PIECE ? piece : PIECE;
        piece = piece < capacity - 1 - size ? piece : capacity - 1 - size;
        if (!memory_read(memory, address + size, out + size, piece))
            return false;
        size_t found = length_within(out + size, piece);
        size += found;
        if (found < piece)
            break;
    }
    out[size] = 0;
    *length = size;
    return true;
}
