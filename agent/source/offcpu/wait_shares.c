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

void wait_shares_add(struct wait_shares *shares, unsigned number, uint64_t time_ns,
                     struct wait_shares_claim claim)
{
    struct wait_shares_pool *pool = &shares->pools[number];
    pool->time_ns += time_ns;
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
        uint64_t time_ns = (uint64_t)((unsigned __int128)pool->time_ns * claim->share / shares);
        pay(context, claim->stack, time_ns, claim->sightings);
        pool->time_ns -= time_ns;
        shares -= claim->share;
        claim->sightings = 0;
    }
    pool->is_paid = true;
}

void wait_shares_settle(struct wait_shares *shares, wait_shares_pay *pay, void *context)
{
    for (struct wait_shares_pool *pool = shares->pools; pool < shares->pools + WAIT_POOL_COUNT;
         pool++)
        if (pool->count && !pool->is_paid)
            pay_pool(pool, pay, context);
}

void wait_shares_close(struct wait_shares *shares, wait_shares_pay *pay, void *context)
{
    for (struct wait_shares_pool *pool = shares->pools; pool < shares->pools + WAIT_POOL_COUNT;
         pool++) {
        if (pool->time_ns)
            pay_pool(pool, pay, context);
        if (pool->time_ns)
            pay(context, NULL, pool->time_ns, 0);
        drop_claims(pool);
        free(pool->claims);
        *pool = (struct wait_shares_pool){0};
    }
}
