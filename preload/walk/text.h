/* Fitting a name of any length into a buffer. One that is too long keeps both its ends, around a
 * mark with a digest of the whole: `Types::Dict[k...#5f3a09c1...,Int]Left`. So it is seen to be
 * cut, differs from every other name, and is the same in every run. */
#pragma once

#include "preload/walk/memory.h"

enum {
    TEXT_TAIL_SIZE = 48,
    TEXT_MAX_SIZE = 1 << 16, /* what comes after this is not read */
};

struct text {
    char *out;
    size_t capacity, size; /* `size` counts all that was added */
    uint32_t digest;
    char tail[TEXT_TAIL_SIZE];
};

/* `capacity` includes the NUL. With too little for the mark and the tail, the start is kept. */
static inline struct text text_begin(char *out, size_t capacity)
{
    return (struct text){.out = out, .capacity = capacity};
}

void text_add(struct text *text, const void *bytes, size_t size);

/* Adds a string of the process, which ends in NUL. False if it is unreadable. */
bool text_add_string(struct text *text, struct memory *memory, uint64_t address);

/* Ends the buffer with a NUL, and gives its length. */
size_t text_end(struct text *text);

/* As memory_string, and as cheap for a string that fits. */
bool text_read(struct memory *memory, uint64_t address, char *out, size_t capacity, size_t *length);

/* Whether a name is the better of two for one function. The order of a hash table differs from run
 * to run, so the shortest wins, and then the first in the alphabet. Any is better than "". */
bool text_is_better(const char *name, const char *other);
