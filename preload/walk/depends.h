/* The words of memory that a walker's results depend on, in the order in which it notes them. While
 * they all hold, it would come to the same results again. */
#pragma once

#include "preload/walk/memory.h"

enum {
    DEPENDS_MOST = 4096
};

struct depends {
    bool is_open; /* else nothing is noted. It closes when it is full */
    uint32_t count;
    uint32_t known_from;       /* a run of words that begins before this lacks something */
    uint64_t stack_from;       /* the native stack below this may differ next time, unnoticed */
    struct memory_word *words; /* room for DEPENDS_MOST */
};

/* Room for so many words, or NULL. */
static inline struct memory_word *depends_add(struct depends *depends, uint32_t count)
{
    if (!depends->is_open || !(depends->is_open = count <= DEPENDS_MOST - depends->count))
        return NULL;
    depends->count += count;
    return depends->words + depends->count - count;
}

static inline void depend_on_word(struct depends *depends, uint64_t address, uint64_t value)
{
    struct memory_word *word = depends_add(depends, 1);
    if (word)
        *word = (struct memory_word){address, value};
}

/* For a result that no word vouches for. The one that this adds is never checked. */
static inline void depend_on_unknown(struct depends *depends)
{
    depend_on_word(depends, 0, 0);
    depends->known_from = depends->count;
}

/* A slot of a native frame, or a register that is saved in one; 0 for a register that is not. */
static inline void depend_on_stack(struct depends *depends, uint64_t address, uint64_t value)
{
    if (address && address >= depends->stack_from)
        depend_on_word(depends, address, value);
    else
        depend_on_unknown(depends);
}

/* Forgets what was noted since there were `count`. */
static inline void depends_undo(struct depends *depends, uint32_t count)
{
    depends->count = count;
    depends->known_from = depends->known_from < count ? depends->known_from : count;
}

/* Reads the aligned words that hold these bytes, and notes them. */
void depend_on_bytes(struct depends *depends, struct memory *memory, uint64_t address, size_t size);
