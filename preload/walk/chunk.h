/* The name of a Lua chunk, as the file of its functions' frames. For PUC Lua and LuaJIT. */
#pragma once

#include "preload/walk/hash.h"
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

/* Sets the name's language, file and flags. The file points into the chunk, whose text changes. */
void chunk_describe(struct chunk *chunk, struct name *name);

/* Defines the frame of a chunk's top level. `address` as for chunk_read. */
void chunk_define_main(struct walk *walk, uint64_t address, uint64_t key);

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

/* The string's place in the memo. If its key is 0, chunk_digest must fill it. */
static inline struct chunk_digest *chunk_recall(struct chunk_memo *memo, uint64_t string)
{
    struct chunk_digest *digest = &memo->digests[hash_word(0, string) >> (64 - CHUNK_MEMO_BITS)];
    if (digest->string != string)
        *digest = (struct chunk_digest){.string = string};
    return digest;
}

/* `address` as for chunk_read. */
void chunk_digest(struct memory *memory, uint64_t address, struct chunk_digest *digest);
