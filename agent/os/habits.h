/* The blocks of a process's memory that snapshots have often used lately. To copy one with the
 * stack costs about a quarter of what it does to fetch it afterwards. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    HABITS_MOST = 128
};

/* Zero at first. */
struct habits {
    size_t count;
    struct habit {
        uint64_t address;
        uint32_t strength;
    } items[HABITS_MOST]; /* in order of address */
};

/* For each snapshot: the first once, then the second for each block that it has used. */
void habits_fade(struct habits *habits);
void habits_use(struct habits *habits, uint64_t address);
