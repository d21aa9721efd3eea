#include "agent/source/offcpu/wait_shares.h"

#include "agent/observe/stack.h"
#include "agent/session/histogram.h"
#include "collapse/base/alloc.h"
#include "preload/wire/clock.h"

#include <stdlib.h>
#include <string.h>

unsigned wait_shares_pool_for(uint64_t length_ns)
{
    unsigned bucket = histogram_bucket(length_ns / MICROSECOND);
    return bucket < WAIT_POOL_LENGTHS ? bucket : WAIT_POOL_LENGTHS - 1;
}

static void drop_claims(struct wait_shares_pool *pool)
{
    while (pool->count)
        free((void *)pool->claims[--pool->count].stack);
    pool->is_paid = false;
}

void wait_shares_add(struct wait_shares *shares, unsigned number, struct wait_time time,
                     struct wait_shares_claim claim)
{
    struct wait_shares_pool *pool = &shares->pools[number];
    struct time_range *when = &pool->owed.when;
    if (!pool->owed.time_ns)
        *when = time.when;
    when->from_ns = time.when.from_ns < when->from_ns ? time.when.from_ns : when->from_ns;
    when->to_ns = time.when.to_ns > when->to_ns ? time.when.to_ns : when->to_ns;
    pool->owed.time_ns += time.time_ns;
    if (!claim.stack || !claim.share)
        return;
    if (pool->is_paid)
        drop_claims(pool);
    for (size_t i = 0; i < pool->count; i++) {
        struct wait_shares_claim *known = &pool->claims[i];
        if (known->stack->depth == claim.stack->depth &&
            memcmp(known->stack, claim.stack, stack_size(claim.stack)) == 0) {
            known->share += claim.share;
            known->sightings += claim.sightings;
            return;
        }
    }
    pool->claims = alloc_grow(pool->claims, &pool->capacity, pool->count + 1, sizeof claim);
    claim.stack = stack_copy(claim.stack);
    pool->claims[pool->count++] = claim;
}

static void pay_pool(struct wait_shares_pool *pool, wait_shares_pay *pay, void *context)
{
    uint64_t shares = 0;
    for (size_t i = 0; i < pool->count; i++)
        shares += pool->claims[i].share;
    for (size_t i = 0; i < pool->count && shares; i++) {
        struct wait_shares_claim *claim = &pool->claims[i];
        uint64_t time_ns =
            (uint64_t)((unsigned __int128)pool->owed.time_ns * claim->share / shares);
        pay(context, claim->stack, (struct wait_time){time_ns, pool->owed.when}, claim->sightings);
        pool->owed.time_ns -= time_ns;
        shares -= claim->share;
        claim->sightings = 0;
    }
    pool->is_paid = true;
}

/* By its last claims, if it ever had any. */
static void empty_pool(struct wait_shares_pool *pool, wait_shares_pay *pay, void *context)
{
    if (pool->owed.time_ns)
        pay_pool(pool, pay, context);
    if (pool->owed.time_ns)
        pay(context, NULL, pool->owed, 0);
    pool->owed.time_ns = 0;
}

void wait_shares_settle(struct wait_shares *shares, uint64_t patience_ns, wait_shares_pay *pay,
                        void *context)
{
    for (struct wait_shares_pool *pool = shares->pools; pool < shares->pools + WAIT_POOL_COUNT;
         pool++)
        if (pool->count && !pool->is_paid)
            pay_pool(pool, pay, context);
        else if (pool->owed.time_ns > patience_ns)
            empty_pool(pool, pay, context);
}

void wait_shares_close(struct wait_shares *shares, wait_shares_pay *pay, void *context)
{
    for (struct wait_shares_pool *pool = shares->pools; pool < shares->pools + WAIT_POOL_COUNT;
         pool++) {
        empty_pool(pool, pay, context);
        drop_claims(pool);
        free(pool->claims);
        *pool = (struct wait_shares_pool){0};
    }
}
