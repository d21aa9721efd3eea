/* The labels that modules/luasamp.lua keeps. It arranges them so that only look-ups by address are
 * needed to find them:
 *
 *     sets = registry[registry]
 *     sets[coroutine]   its set: a table from strings to strings
 *     sets[registry]    the same for the main coroutine, where Lua code cannot get at that
 *     sets[sets]        earlier sets: in skynet that of a coroutine's last piece of work, and in
 *                       nginx the one of each request's phases, by the request's address
 *
 * In nginx a set is also an array, which begins with the request's address or 0, a number n, the
 * request's ngx.ctx, and the table that has this at n until the request ends. */
#pragma once

#include "preload/walk/labels.h"
#include "preload/walk/lua/heap.h"

enum {
    LABELS_LONGEST_CHAIN = 64 /* of nodes in a look-up */
};

/* The bytes of a name, or of a string that a link leads to. */
typedef struct label_text label_string_reader(const struct heap *heap, uint64_t name);

void labels_add_set(struct walk *walk, struct label_texts *texts, const struct heap *heap,
                    uint64_t set, label_string_reader *read_string);
