/* The name of a Lua chunk, as the file of its functions' frames. */
#pragma once

#include "preload/walk/names.h"

struct chunk {
    size_t size;
    char text[FILE_MAX_SIZE]; /* as Lua has it: "@path", "=name", or the start of the source */
};

/* `address` is that of the name's bytes, which end in NUL. With 0, or if they cannot be read, it is
 * a stripped chunk's. */
void chunk_read(struct memory *memory, uint64_t address, struct chunk *chunk);

static inline bool chunk_is_file(const struct chunk *chunk)
{
    return chunk->text[0] == '@';
}

/* Sets the name's file and flags. The file points into the chunk, whose text changes. */
void chunk_describe(struct chunk *chunk, struct name *name);

enum {
    CHUNK_MEMO_BITS = 3
};

/* The names met in one walk, by the address of their string. Zero at first. */
struct chunk_memo {
    struct chunk_digest {
        uint64_t string;
        uint64_t key : 63; /* stands for the text; never 0 */
        uint64_t is_file : 1;
    } digests[1 << CHUNK_MEMO_BITS];
};
