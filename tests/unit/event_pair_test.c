#include "agent/source/signal/event_pair.h"

#include "preload/wire/clock.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum {
    DRAWS = 20000,
    ROUND = 64, /* signals */
};

/* Of a round that both begin together: those of the second event that fall due while one of the
 * first is being delivered. */
static unsigned count_lost(const uint64_t periods_ns[2], double rate)
{
    const uint64_t delivery = 30 * MICROSECOND;
    unsigned lost = 0;
    for (uint64_t due = periods_ns[1]; (double)due < ROUND / rate * SECOND; due += periods_ns[1])
        lost += (due + delivery) % periods_ns[0] < 2 * delivery;
    return lost;
}

/* A round has at most 32 signals of the second event, and they meet the first's at most every
 * ninth time. */
static void no_draw_loses_many_signals(void **state)
{
    (void)state;
    unsigned short random[3] = {1, 2, 3};
    for (unsigned i = 0; i < DRAWS; i++) {
        uint64_t periods_ns[2];
        event_pair_draw(99, random, periods_ns);
        assert_in_range(count_lost(periods_ns, 99), 0, 3);
    }
}

static void every_draw_gives_the_rate(void **state)
{
    (void)state;
    unsigned short random[3] = {4, 5, 6};
    for (unsigned rate = 1; rate <= 10020; rate++) {
        uint64_t periods_ns[2];
        event_pair_draw(rate, random, periods_ns);
        double sum = SECOND / (double)periods_ns[0] + SECOND / (double)periods_ns[1];
        assert_true(fabs(sum / rate - 1) < 1e-4);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_draw_loses_many_signals),
        cmocka_unit_test(every_draw_gives_the_rate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
