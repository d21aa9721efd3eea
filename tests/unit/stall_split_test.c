#include "agent/source/stall/split.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

static void assert_split(struct split_facts facts, uint64_t running, uint64_t blocked,
                         uint64_t ready)
{
    uint64_t in_state_ns[STALL_STATES];
    split_stall(&facts, in_state_ns);
    assert_int_equal(in_state_ns[STALL_RUNNING], running);
    assert_int_equal(in_state_ns[STALL_BLOCKED], blocked);
    assert_int_equal(in_state_ns[STALL_READY], ready);
}

static void one_that_was_never_seen_goes_by_its_switches(void **state)
{
    (void)state;
    struct split_facts facts = {
        .duration_ns = 300, .running_ns = 20, .head_ns = 300, .head_running_ns = 20};
    facts.may_have_been_preempted = true;
    assert_split(facts, 20, 0, 280);
    facts.may_have_blocked = true;
    assert_split(facts, 20, 0, 0);
    facts.may_have_been_preempted = false;
    assert_split(facts, 20, 280, 0);
}

static void a_busy_cpu_is_taken_to_have_been_so_from_the_start(void **state)
{
    (void)state;
    assert_split((struct split_facts){.duration_ns = 600,
                                      .running_ns = 300,
                                      .may_have_blocked = true,
                                      .may_have_been_preempted = true,
                                      .head_ns = 60,
                                      .head_running_ns = 30,
                                      .least_ready_ns = 265,
                                      .most_ready_ns = 270},
                 300, 0, 300);
}

static void a_wait_for_a_cpu_that_goes_on_is_not_called_blocked(void **state)
{
    (void)state;
    assert_split((struct split_facts){.duration_ns = 2000,
                                      .running_ns = 50,
                                      .may_have_blocked = true,
                                      .may_have_been_preempted = true,
                                      .head_ns = 50,
                                      .head_running_ns = 50,
                                      .may_be_ready_now = true},
                 50, 0, 0);
}

static void the_states_never_exceed_the_whole(void **state)
{
    (void)state;
    unsigned short seed[3] = {1, 2, 3};
    for (unsigned i = 0; i < 100000; i++) {
        uint64_t times[6], flags = (uint64_t)nrand48(seed), in_state_ns[STALL_STATES];
        for (size_t j = 0; j < 6; j++)
            times[j] = (uint64_t)nrand48(seed) % 1000;
        split_stall(&(struct split_facts){times[0], times[1], flags & 1, flags & 2, times[2],
                                          times[3], flags & 4, flags & 8, times[4], times[5],
                                          flags & 16},
                    in_state_ns);
        uint64_t left_ns = times[0];
        for (size_t j = 0; j < STALL_STATES; left_ns -= in_state_ns[j++])
            assert_in_range(in_state_ns[j], 0, left_ns);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_that_was_never_seen_goes_by_its_switches),
        cmocka_unit_test(a_busy_cpu_is_taken_to_have_been_so_from_the_start),
        cmocka_unit_test(a_wait_for_a_cpu_that_goes_on_is_not_called_blocked),
        cmocka_unit_test(the_states_never_exceed_the_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
