#include "preload/walk/pattern.h"

#include "preload/walk/hash.h"
#include "preload/walk/names.h"
#include "preload/walk/text.h"

#include <stdatomic.h>
#include <string.h>

enum {
    PIECE = 256,
    PLACES = 2 * PATTERN_LIMIT,
    PROBES = 64,
    CANDIDATES = 1024,
    SEED = 0x7265,
};

/* All relaxed: a key stands only for itself, and threads that race for the last place may each get
 * one. */
static _Atomic uint64_t admitted[PLACES], candidates[CANDIDATES];
static _Atomic uint32_t admitted_count;

static bool deserves_place(uint64_t key)
{
    uint32_t count = atomic_load_explicit(&admitted_count, memory_order_relaxed);
    return count < PATTERN_FIRST_COMERS ||
           (count < PATTERN_LIMIT && atomic_exchange_explicit(&candidates[(key >> 32) % CANDIDATES],
                                                              key, memory_order_relaxed) == key);
}

bool pattern_admit(uint64_t key)
{
    for (unsigned probe = 0; probe < PROBES; probe++) {
        _Atomic uint64_t *place = &admitted[((key >> 32) + probe) % PLACES];
        uint64_t found = atomic_load_explicit(place, memory_order_relaxed);
        if (!found && !deserves_place(key))
            return false;
        if (!found && atomic_compare_exchange_strong_explicit(
                          place, &found, key, memory_order_relaxed, memory_order_relaxed)) {
            atomic_fetch_add_explicit(&admitted_count, 1, memory_order_relaxed);
            return true;
        }
        if (found == key)
            return true;
    }
    return false;
}

void pattern_forget_all(void)
{
    if (!atomic_exchange_explicit(&admitted_count, 0, memory_order_relaxed))
        return;
    for (size_t i = 0; i < PLACES; i++)
        atomic_store_explicit(&admitted[i], 0, memory_order_relaxed);
}

/* A NUL would end the name, and a profile turns `;` into `:`, which is another pattern. */
static void add_escaped(struct text *text, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] && bytes[i] != ';')
            text_add(text, &bytes[i], 1);
        else
            text_add(text, bytes[i] ? "\\x3b" : "\\x00", strlen("\\x00"));
    }
}

/* Gives the key, or 0; and adds to `text`, if there is one. Of a huge pattern, the start and the
 * end are read. */
static uint64_t read_pattern(struct memory *memory, struct pattern pattern, struct text *text)
{
    uint8_t piece[PIECE];
    uint64_t hash = hash_word(SEED, pattern.size);
    for (uint64_t at = 0, size; at < pattern.size; at += size) {
        if (at == TEXT_MAX_SIZE && pattern.size - at > PIECE)
            at = pattern.size - PIECE;
        size = pattern.size - at < PIECE ? pattern.size - at : PIECE;
        if (!memory_read(memory, pattern.text + at, piece, size))
            return 0;
        hash = hash_bytes(hash, piece, size);
        if (text)
            add_escaped(text, piece, size);
    }
    return hash | 1;
}

static __attribute__((cold, noinline)) bool define(struct walk *walk, struct pattern pattern,
                                                   uint64_t key)
{
    char bytes[NAME_MAX_SIZE];
    struct text text = text_begin(bytes, sizeof bytes);
    text_add(&text, "[regex ", strlen("[regex "));
    if (read_pattern(walk->memory, pattern, &text) != key)
        return false;
    text_add(&text, "]", 1);
    text_end(&text);
    struct name name = name_with_text(key, LANGUAGE_MARKER, bytes);
    names_define(walk, &name);
    return true;
}

static __attribute__((cold, noinline)) uint64_t key_of_others(struct walk *walk)
{
    struct name name = name_with_text(hash_word(SEED, SEED) | 1, LANGUAGE_MARKER, PATTERN_OTHERS);
    if (!names_known(walk, name.key)) {
        names_define(walk, &name);
        names_warn(walk, PATTERN_WARNING);
    }
    return name.key;
}

/* What lies beneath an interrupted frame is a signal handler of the host's. */
static void hide_engine(struct walk *walk, uint32_t at)
{
    for (; at && at < walk->native_count && !(walk->native[at].flags & NATIVE_INTERRUPTED); at--)
        walk->native[at - 1].flags |= NATIVE_DISPATCH;
}

void pattern_add(struct walk *walk, struct pattern pattern, uint32_t at)
{
    uint64_t key = read_pattern(walk->memory, pattern, NULL);
    if (!key)
        return;
    if (!pattern_admit(key))
        key = key_of_others(walk);
    else if (!names_known(walk, key) && !define(walk, pattern, key))
        return;
    hide_engine(walk, at);
    walk_add(walk, frame_named(key, 0), at);
}
