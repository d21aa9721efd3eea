#include "agent/source/offcpu/wait_shares.h"

#include "preload/wire/clock.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

/* Stacks without frames, told apart by their thread. */
static const struct sample first = {.tid = 1}, second = {.tid = 2};

struct paid {
    uint64_t time_ns[3], sightings; /* time without a stack comes first */
    struct time_range when;         /* of the last payment */
};

static void pay(void *context, const struct sample *stack, struct wait_time time,
                uint64_t sightings)
{
    struct paid *paid = context;
    paid->time_ns[stack ? stack->tid : 0] += time.time_ns;
    paid->when = time.when;
    paid->sightings += sightings;
}

static void short_blocks_are_not_outweighed(void **state)
{
    (void)state;
    struct wait_shares shares = {0};
    struct paid paid = {0};
    for (unsigned round = 0; round < 1000; round++) {
        wait_shares_add(&shares, wait_shares_pool_for(3 * MILLISECOND),
                        (struct wait_time){.time_ns = 3 * MILLISECOND},
                        (struct wait_shares_claim){round % 10 < 3 ? &first : NULL, 1, 1});
        wait_shares_add(&shares, wait_shares_pool_for(7 * MILLISECOND),
                        (struct wait_time){.time_ns = 7 * MILLISECOND},
                        (struct wait_shares_claim){round % 10 < 7 ? &second : NULL, 1, 1});
    }
    wait_shares_close(&shares, pay, &paid);
    assert_int_equal(paid.time_ns[0], 0);
    assert_int_equal(paid.time_ns[1], 3 * SECOND);
    assert_int_equal(paid.time_ns[2], 7 * SECOND);
    assert_int_equal(paid.sightings, 1000);
}

static void time_waits_for_a_stack_of_its_own_pool(void **state)
{
    (void)state;
    struct wait_shares shares = {0};
    struct paid paid = {0};
    wait_shares_add(&shares, 1, (struct wait_time){.time_ns = 100}, (struct wait_shares_claim){0});
    wait_shares_add(&shares, 2, (struct wait_time){.time_ns = 5}, (struct wait_shares_claim){0});
    wait_shares_settle(&shares, SECOND, pay, &paid);
    assert_int_equal(paid.time_ns[0], 0);
    wait_shares_add(&shares, 1, (struct wait_time){.time_ns = 20},
                    (struct wait_shares_claim){&first, 1, 1});
    wait_shares_add(&shares, 1, (struct wait_time){.time_ns = 0},
                    (struct wait_shares_claim){&second, 2, 1});
    wait_shares_close(&shares, pay, &paid);
    assert_int_equal(paid.time_ns[0], 5);
    assert_int_equal(paid.time_ns[1], 40);
    assert_int_equal(paid.time_ns[2], 80);
}

static void all_time_is_paid_once(void **state)
{
    (void)state;
    const struct sample *stacks[] = {NULL, NULL, &first, &second};
    unsigned short seed[3] = {1, 2, 3};
    struct wait_shares shares = {0};
    struct paid paid = {0};
    uint64_t total_ns = 0, sightings = 0;
    for (unsigned step = 0; step < 20000; step++) {
        uint64_t length_ns = (uint64_t)nrand48(seed) << 14 >> nrand48(seed) % 40;
        struct wait_shares_claim claim = {stacks[nrand48(seed) % 4], length_ns + 1, 1};
        wait_shares_add(&shares, wait_shares_pool_for(length_ns),
                        (struct wait_time){.time_ns = length_ns}, claim);
        total_ns += length_ns;
        sightings += claim.stack != NULL;
        if (nrand48(seed) % 50 == 0)
            wait_shares_settle(&shares, SECOND, pay, &paid);
    }
    wait_shares_close(&shares, pay, &paid);
    assert_int_equal(paid.time_ns[0] + paid.time_ns[1] + paid.time_ns[2], total_ns);
    assert_int_equal(paid.sightings, sightings);
}

static void time_that_no_poll_sees_is_paid_near_when_it_passed(void **state)
{
    (void)state;
    struct wait_shares shares = {0};
    struct paid paid = {0};
    for (uint64_t start_ns = 1000; start_ns < 7000; start_ns += 1000) {
        wait_shares_add(&shares, 1, (struct wait_time){40, {start_ns, start_ns + 40}},
                        (struct wait_shares_claim){0});
        wait_shares_settle(&shares, 100, pay, &paid);
    }
    assert_int_equal(paid.time_ns[0], 240);
    assert_int_equal(paid.when.from_ns, 4000);
    assert_int_equal(paid.when.to_ns, 6040);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_blocks_are_not_outweighed),
        cmocka_unit_test(time_waits_for_a_stack_of_its_own_pool),
        cmocka_unit_test(all_time_is_paid_once),
        cmocka_unit_test(time_that_no_poll_sees_is_paid_near_when_it_passed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
