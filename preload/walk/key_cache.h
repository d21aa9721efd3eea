/* Keys of frames that take many reads to work out, each with the words that it depends on. The
 * oldest make room for new ones. It is used only while the walk's `depends` is open. */
#pragma once

#include "preload/walk/memory.h"

enum {
    KEY_CACHE_SLOTS = 256,
    KEY_CACHE_WORDS = 3072,
};

/* Zero at first. */
struct key_cache {
    uint32_t next;
    struct key_slot {
        uint16_t first, count;
    } slots[KEY_CACHE_SLOTS];
    struct memory_word words[KEY_CACHE_WORDS]; /* each run begins with its subject and its key */
};

struct walk;

/* `subject` is a digest of all else that the key depends on. Gives the key, whose name is known, if
 * its words hold; else 0. */
uint64_t key_cache_check(struct walk *walk, uint64_t subject);

/* Notes the words of a key that this walk has checked or added. */
void key_cache_note(struct walk *walk, uint64_t subject);

/* Both in one. */
uint64_t key_cache_find(struct walk *walk, uint64_t subject);

/* The key depends on what was noted since there were `first` words. */
void key_cache_add(struct walk *walk, uint64_t subject, uint64_t key, uint32_t first);
