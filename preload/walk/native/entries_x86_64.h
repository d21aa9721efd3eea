/* Where functions begin, in a stretch of code that has no unwind tables. An *entry* is a place that
 * is called, exported or has its address taken. A function that is only jumped to has none.
 *
 * One thread at a time. The last two stretches are remembered, by their module's fingerprint. */
#pragma once

#include "preload/walk/module.h"

struct stretch {
    uint64_t start, end;
    const uint8_t *entries; /* a bit for each byte; holds until the next stretch_find */
};

/* False if a table covers the address, or the stretch is too long or cannot be read. */
bool stretch_find(struct memory *memory, const struct module *module, uint64_t address,
                  struct stretch *stretch);

static inline bool stretch_has_entry(const struct stretch *stretch, uint64_t address)
{
    uint64_t offset = address - stretch->start;
    return offset < stretch->end - stretch->start && stretch->entries[offset / 8] >> offset % 8 & 1;
}

/* The first entry after an address, or `limit` or the stretch's end if that comes sooner. */
uint64_t stretch_next_entry(const struct stretch *stretch, uint64_t address, uint64_t limit);

/* Where the module's entry code is, or 0. */
uint64_t entry_of_module(struct memory *memory, const struct module *module);
