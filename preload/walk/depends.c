#include "preload/walk/depends.h"

enum {
    PIECE_WORDS = 16
};

void depend_on_bytes(struct depends *depends, struct memory *memory, uint64_t address, size_t size)
{
    uint64_t values[PIECE_WORDS], at = address - address % sizeof *values;
    for (size_t left = memory_word_count(address, size); left;) {
        uint32_t count = left < PIECE_WORDS ? (uint32_t)left : PIECE_WORDS;
        struct memory_word *word = depends_add(depends, count);
        if (!word)
            return;
        if (!memory_read(memory, at, values, count * sizeof *values)) {
            depend_on_unknown(depends);
            return;
        }
        for (uint32_t i = 0; i < count; i++, at += sizeof *values)
            word[i] = (struct memory_word){at, values[i]};
        left -= count;
    }
}
