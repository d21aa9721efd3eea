/* Giving FRAME_NAMED keys their text, once each. Chosen at link time, like memory_read.
 *
 * A key stands for content, not for an address: collectors free functions and reuse their memory.
 * Equal keys must mean equal names. A key is never 0. */
#pragma once

#include "preload/walk/walk.h"

struct name {
    uint64_t key;
    enum language language;
    unsigned flags;          /* enum definition_flag */
    const char *text, *file; /* our own copies, any bytes; fitted as text.h does */
    size_t text_size, file_size;
    uint32_t line;
    struct frame native; /* with DEFINITION_PREFER_SYMBOL */

    /* With DEFINITION_LUA_FILE. See preload/wire/evidence.h. */
    uint32_t last_line;
    const char *evidence;
    size_t evidence_size;
};

static inline struct name name_with_text(uint64_t key, enum language language, const char *text)
{
    return (struct name){
        .key = key, .language = language, .text = text, .text_size = __builtin_strlen(text)};
}

/* Cheap. If false, the walker works the name out and defines it. Labels are not kept for good, and
 * so are defined at each use, without asking. */
bool names_known(struct walk *walk, uint64_t key);
void names_define(struct walk *walk, const struct name *name);

/* Tells the user of a lasting problem, once for each text. */
void names_warn(struct walk *walk, const char *text);
