#include "agent/os/habits.h"

#include <string.h>

/* A block that is used once is copied twice more. One that is always used outlasts a dozen
 * snapshots that do not use it. */
enum {
    USE = 64,
    FADING_PARTS = 6,
    WEAKEST = 48,
};

void habits_fade(struct habits *habits)
{
    size_t kept = 0;
    for (size_t i = 0; i < habits->count; i++) {
        habits->items[i].strength -= habits->items[i].strength / FADING_PARTS;
        if (habits->items[i].strength >= WEAKEST)
            habits->items[kept++] = habits->items[i];
    }
    habits->count = kept;
}

void habits_use(struct habits *habits, uint64_t address)
{
    struct habit *at = habits->items, *end = at + habits->count;
    while (at < end && at->address < address)
        at++;
    if (at < end && at->address == address) {
        at->strength += USE;
    } else if (habits->count < HABITS_MOST) {
        memmove(at + 1, at, (size_t)(end - at) * sizeof *at);
        *at = (struct habit){address, USE};
        habits->count++;
    }
}
