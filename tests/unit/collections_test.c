#include "agent/sink/memory/collections.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

struct glimpse {
    enum gc_phase phase;
    uint8_t white;
    uint64_t estimate;
};

/* The glimpses are at times 1, 2, ... and end with one that has no colour. */
static uint64_t proven_after(const struct glimpse *glimpses)
{
    struct collections collections = {0};
    for (uint64_t i = 0; glimpses[i].white; i++)
        collections_see(&collections, &(struct gc_layout){0},
                        (struct gc_status){.phase = (uint8_t)glimpses[i].phase,
                                           .white = glimpses[i].white,
                                           .estimate = glimpses[i].estimate},
                        i + 1);
    return collections.proven_ns;
}

#define PROVEN_AFTER(...) proven_after((const struct glimpse[]){__VA_ARGS__, {0}})

static void a_collection_proves_nothing_until_its_sweep_ends(void **state)
{
    (void)state;
    assert_int_equal(PROVEN_AFTER({GC_MARKING, 1, 5}, {GC_SWEEPING, 1, 5}), 0);
    assert_int_equal(PROVEN_AFTER({GC_MARKING, 1, 5}, {GC_SWEEPING, 2, 9}), 0);
    assert_int_equal(PROVEN_AFTER({GC_MARKING, 1, 5}, {GC_SWEEPING, 2, 9}, {GC_RESTING, 2, 7}), 1);
}

static void two_collections_count_whatever_is_seen_between(void **state)
{
    (void)state;
    assert_int_equal(PROVEN_AFTER({GC_MARKING, 1, 5}, {GC_RESTING, 1, 7}), 1);
    for (enum gc_phase phase = GC_SWEEPING; phase <= GC_FINALIZING; phase++) {
        assert_int_equal(PROVEN_AFTER({GC_MARKING, 1, 5}, {phase, 1, 6}, {GC_RESTING, 1, 7}), 1);
        assert_int_equal(PROVEN_AFTER({GC_RESTING, 1, 5}, {phase, 1, 6}, {GC_RESTING, 1, 7}), 1);
    }
}

static uint64_t completed_after(uint64_t gap_ns)
{
    struct collections collections = {0};
    struct gc_layout layout = {0};
    collections_see(&collections, &layout, (struct gc_status){.white = 1}, 1);
    collections_see(&collections, &layout, (struct gc_status){.white = 2}, 1 + gap_ns);
    return collections.completed_ns;
}

static void a_collection_has_a_time_only_between_close_glimpses(void **state)
{
    (void)state;
    assert_int_equal(completed_after(50000000), 50000001);
    assert_int_equal(completed_after(900000000), 0);
    assert_int_equal(completed_after(0), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_collection_proves_nothing_until_its_sweep_ends),
        cmocka_unit_test(two_collections_count_whatever_is_seen_between),
        cmocka_unit_test(a_collection_has_a_time_only_between_close_glimpses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
