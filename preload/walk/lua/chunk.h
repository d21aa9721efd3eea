/* The name of a Lua chunk, as the file of its functions' frames. */
#pragma once

#include "preload/walk/names.h"

struct chunk {
    size_t size;
    char text[FILE_MAX_SIZE]; /* as Lua has it: "@path", "=name", or the start of the source */
};

/* `address` is that of the name's bytes, which end in NUL. With 0, or if they cannot be read, it is
 * a stripped chunk's. True if the text is a plain copy of as many bytes. */
bool chunk_read(struct memory *memory, uint64_t address, struct chunk *chunk);

static inline bool chunk_is_file(const struct chunk *chunk)
{
    return chunk->text[0] == '@';
}

/* Sets the name's file and flags. The file points into the chunk, whose text changes. */
void chunk_describe(struct chunk *chunk, struct name *name);

/* The last name that a walk has met. Zero at first. */
struct chunk_memo {
    uint64_t string;
    uint64_t digest; /* stands for the text; see naming.c */
};
