#include "preload/walk/hash.h"
#include "preload/walk/walk.h"

#include <string.h>

static struct key_slot *slot_of(struct walk *walk, uint64_t *subject)
{
    *subject = hash_word(*subject, walk->last.stamp);
    return &walk->keys.slots[(*subject >> 32) % KEY_CACHE_SLOTS];
}

/* The head of the subject's run; or NULL. */
static inline const struct memory_word *look_up(struct walk *walk, uint64_t subject,
                                                uint32_t *count)
{
    struct key_slot slot = *slot_of(walk, &subject);
    const struct memory_word *head = &walk->keys.words[slot.first];
    *count = slot.count;
    return head->address == subject ? head : NULL;
}

static inline void note(struct walk *walk, const struct memory_word *words, uint32_t count)
{
    struct memory_word *noted = depends_add(&walk->depends, count);
    if (noted)
        memcpy(noted, words, count * sizeof *noted);
}

static inline uint64_t check(struct walk *walk, uint64_t subject, bool is_noted)
{
    uint32_t count;
    const struct memory_word *head = walk->depends.is_open ? look_up(walk, subject, &count) : NULL;
    if (!head || memory_holds(walk->memory, head + 1, count) != count)
        return 0;
    if (is_noted)
        note(walk, head + 1, count);
    return head->value;
}

uint64_t key_cache_check(struct walk *walk, uint64_t subject)
{
    return check(walk, subject, false);
}

uint64_t key_cache_find(struct walk *walk, uint64_t subject)
{
    return check(walk, subject, true);
}

void key_cache_note(struct walk *walk, uint64_t subject)
{
    uint32_t count;
    const struct memory_word *head = walk->depends.is_open ? look_up(walk, subject, &count) : NULL;
    if (head)
        note(walk, head + 1, count);
    else
        depend_on_unknown(&walk->depends);
}

void key_cache_add(struct walk *walk, uint64_t subject, uint64_t key, uint32_t first)
{
    struct key_cache *cache = &walk->keys;
    const struct depends *depends = &walk->depends;
    uint32_t count = depends->count - first;
    if (!depends->is_open)
        return;
    struct key_slot *slot = slot_of(walk, &subject);
    if (cache->words[slot->first].address == subject)
        cache->words[slot->first].address = 0; /* its words have failed */
    if (first < depends->known_from || count >= KEY_CACHE_WORDS)
        return;
    if (cache->next + 1 + count > KEY_CACHE_WORDS)
        cache->next = 0;
    *slot = (struct key_slot){(uint16_t)cache->next, (uint16_t)count};
    struct memory_word *head = &cache->words[cache->next];
    *head = (struct memory_word){subject, key};
    memcpy(head + 1, depends->words + first, count * sizeof *head);
    cache->next += 1 + count;
}
