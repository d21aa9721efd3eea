/* Shares one thread's blocked time among the stacks that polls happened to see.
 *
 * A poll is more likely to land in a long block, so crediting each stack with the length of its own
 * block would favour long ones. Instead the time of all blocks of a kind, seen or not, goes into a
 * pool, and each block that was seen has a claim on that pool. Zeroed, it is empty. */
#pragma once

#include "collapse/model/time_range.h"
#include "preload/wire/record.h"

#include <stdbool.h>
#include <stddef.h>

enum {
    WAIT_POOL_LENGTHS = 33,                 /* the pools of wait_shares_pool_for come first */
    WAIT_POOL_UNSORTED = WAIT_POOL_LENGTHS, /* for blocks whose lengths are known only as a sum */
    WAIT_POOL_WAKEUPS,                      /* for waits for a CPU, in which polls see no stack */
    WAIT_POOL_COUNT
};

/* So much time off the CPU, somewhere in a range on the clock of clock_now. */
struct wait_time {
    uint64_t time_ns;
    struct time_range when;
};

struct wait_shares_claim {
    const struct sample *stack; /* NULL for a block that was not seen */
    uint64_t share;             /* against the pool's other claims */
    uint64_t sightings;
};

struct wait_shares_pool {
    struct wait_time owed;
    struct wait_shares_claim *claims;
    size_t count, capacity;
    bool is_paid; /* the claims are kept only for what is left at the end */
};

struct wait_shares {
    struct wait_shares_pool pools[WAIT_POOL_COUNT];
};

/* `stack` is NULL for time in a pool where nothing was ever seen. */
typedef void wait_shares_pay(void *context, const struct sample *stack, struct wait_time time,
                             uint64_t sightings);

/* The pool for blocks of about this length. */
unsigned wait_shares_pool_for(uint64_t length_ns);

/* The claim's stack is copied. */
void wait_shares_add(struct wait_shares *shares, unsigned pool, struct wait_time time,
                     struct wait_shares_claim claim);

/* Pays out the pools that have new claims. The others wait for one, until they hold more than
 * `patience_ns`. */
void wait_shares_settle(struct wait_shares *shares, uint64_t patience_ns, wait_shares_pay *pay,
                        void *context);

/* Pays out everything and leaves the pools empty. */
void wait_shares_close(struct wait_shares *shares, wait_shares_pay *pay, void *context);
