/* For --mode await: the newest coroutines of a process, in its own memory.
 *
 * The agent reads coroutines from outside. Searching the heap finds those that last; this log tells
 * it at once of those that would be gone before the next search. An entry is only a hint. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum {
    BIRTHS_KEPT = 32768,
    BIRTHS_LAP_SHIFT = 56,
    /* In an entry: the coroutine was freed while suspended, which its memory may not show. */
    BIRTHS_FREED = 1,
    /* The address is that of a state, which a host has resumed. One that has just run is the most
     * likely to be waiting. */
    BIRTHS_RESUMED = 2,
    BIRTHS_FLAGS = BIRTHS_FREED | BIRTHS_RESUMED,
    /* In place of a block: a VM is watched from now on that may have coroutines already. */
    BIRTHS_LATE_VM = 0,
};

/* Relaxed. A writer takes a number from `count`, and then stores the address of the state's block
 * with that number's lap, by which the reader knows that it is there. */
struct births {
    _Atomic uint64_t count;
    _Atomic uint64_t entries[BIRTHS_KEPT];
};

static inline uint64_t births_lap(uint64_t number)
{
    return (number / BIRTHS_KEPT + 1) << BIRTHS_LAP_SHIFT;
}
