/* The texts of preload/wire/labels.h, by their keys. A script may make new ones for ever, so one
 * that nobody has defined or asked for is dropped once several megabytes of others have come. */
#pragma once

#include "collapse/base/span.h"

#include <stdint.h>

/* Zeroed, it is empty. */
struct label_store {
    struct label_generation {
        struct table *places; /* key -> its number in `texts` */
        struct table *texts;
        size_t size;
    } young, old;
};

void label_store_clear(struct label_store *store);
void label_store_add(struct label_store *store, uint64_t key, struct span text);

/* Without bytes if there is none. Those are followed by a NUL, and hold until the next is added. */
struct span label_store_find(struct label_store *store, uint64_t key);
