/* The detector of lockstep, on programs that are simulated tick by tick. */
#include "agent/source/signal/lockstep.h"

#include "preload/walk/hash.h"
#include "preload/wire/clock.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum {
    TICK_RATE = 250,
    TICK_US = 4000,
    SEEDS = 200,
};

struct program {
    uint64_t frame_us; /* 0 for work that has no round */
    uint64_t work_us;  /* of each frame; the first three quarters are one function's */
    unsigned clock_percent;
    bool takes_turns; /* with another that never sleeps, a tick at a time */
};

static uint64_t draw(uint64_t *seed, uint64_t limit)
{
    *seed = hash_word(*seed, UINT64_MAX);
    return (*seed >> 16) % limit;
}

/* Two ticks in five take a sample, as at the default rate. */
static bool is_found(const struct program *program, uint64_t seed)
{
    struct lockstep window = {0};
    uint64_t phase_us = draw(&seed, SECOND / MICROSECOND);
    bool is_full = false;
    for (uint64_t tick = 0; !is_full && tick < 100 * TICK_RATE; tick++) {
        uint64_t at_us = program->frame_us ? (phase_us + tick * TICK_US) % program->frame_us
                                           : draw(&seed, program->work_us);
        if (at_us >= program->work_us || (program->takes_turns && tick % 2) || draw(&seed, 5) >= 2)
            continue;
        is_full = lockstep_add(&window,
                               &(struct lockstep_sample){
                                   .tick = tick,
                                   .function = (uint64_t)(4 * at_us < 3 * program->work_us) << 32,
                                   .weight = 1,
                                   .is_at_tick = true,
                                   .is_reading_clock = draw(&seed, 100) < program->clock_percent,
                               });
    }
    return lockstep_shows_in_samples(&window, TICK_RATE, program->work_us < program->frame_us);
}

static void assert_found(struct program program, unsigned times)
{
    unsigned found = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++)
        found += is_found(&program, seed);
    assert_int_equal(found, times);
}

static void rounds_that_sleep_are_found(void **state)
{
    (void)state;
    static const uint64_t frames_us[] = {8000, 10000, 20000, 50000, 100000};
    for (size_t i = 0; i < sizeof frames_us / sizeof *frames_us; i++)
        assert_found((struct program){.frame_us = frames_us[i], .work_us = frames_us[i] / 2},
                     SEEDS);
}

static void rounds_that_poll_the_clock_are_found(void **state)
{
    (void)state;
    static const uint64_t frames_us[] = {1000, 4000, 8000, 10000, 20000, 50000};
    for (size_t i = 0; i < sizeof frames_us / sizeof *frames_us; i++)
        assert_found((struct program){frames_us[i], frames_us[i], .clock_percent = 8}, SEEDS);
}

static void work_without_a_round_is_not(void **state)
{
    (void)state;
    assert_found((struct program){.work_us = 1000}, 0);
    assert_found((struct program){.work_us = 1000, .clock_percent = 8}, 0);
    assert_found((struct program){.work_us = 1000, .takes_turns = true}, 0);
}

static void a_round_that_ticks_meet_everywhere_is_not(void **state)
{
    (void)state;
    assert_found((struct program){.frame_us = 4618, .work_us = 4618}, 0);
    assert_found((struct program){.frame_us = 17113, .work_us = 9000}, 0);
}

static void the_clocks_show_ticks_that_always_or_never_come(void **state)
{
    (void)state;
    const uint64_t tick_ns = TICK_US * MICROSECOND;
    assert_true(lockstep_shows_in_clocks(SECOND, 0, tick_ns));
    assert_true(lockstep_shows_in_clocks(SECOND, 2 * SECOND, tick_ns));
    assert_false(lockstep_shows_in_clocks(SECOND, SECOND + 40 * tick_ns, tick_ns));
    assert_false(lockstep_shows_in_clocks(MILLISECOND, tick_ns, tick_ns));
    assert_false(lockstep_shows_in_clocks(1000 * SECOND, 980 * SECOND, tick_ns));
}

/* Whatever their keys are. */
static void doubts_the_ticks_of_a_sleeper_with_two_functions(void **state)
{
    (void)state;
    struct lockstep window = {0};
    for (uint64_t tick = 0; tick < LOCKSTEP_WINDOW - 1; tick++) {
        lockstep_add(&window,
                     &(struct lockstep_sample){.tick = tick, .weight = 1, .is_at_tick = true});
        lockstep_add(&window, &(struct lockstep_sample){.function = tick % 2, .weight = 1});
    }
    assert_true(lockstep_is_in_doubt(&window, 250, true));
    assert_false(lockstep_is_in_doubt(&window, 250, false));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(doubts_the_ticks_of_a_sleeper_with_two_functions),
        cmocka_unit_test(rounds_that_sleep_are_found),
        cmocka_unit_test(rounds_that_poll_the_clock_are_found),
        cmocka_unit_test(work_without_a_round_is_not),
        cmocka_unit_test(a_round_that_ticks_meet_everywhere_is_not),
        cmocka_unit_test(the_clocks_show_ticks_that_always_or_never_come),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
