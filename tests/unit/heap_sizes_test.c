#include "collapse/model/heap_sizes.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define MS 1000000

/* Two periods, the later one first, and what is no series. */
static struct profile *two_periods(void)
{
    static const char *const comments[] = {
        "heap_size vms=2 peak=90 start_ms=2000 points=0:30,500:40 of=service a",
        "#collections start_ms=2000 times=100 of=service a",
        "heap_size vms=1 peak=25 start_ms=1000 points=0:10,500:20 of=service a",
        "#collections start_ms=1000 times=200,700 of=service a",
        "#heap_size vms=1 peak=70 start_ms=1200 points=0:70 of=lua, pid 7",
        "#collections start_ms=1000 times=1 of=no points",
        "heap_size vms=1 peak=5 start_ms=1 points=0 of=half a point",
        "A remark.",
    };
    struct profile *profile = profile_new();
    for (size_t i = 0; i < sizeof comments / sizeof *comments; i++)
        profile_comment(profile, comments[i]);
    return profile;
}

static void periods_are_joined_in_order(void **state)
{
    (void)state;
    struct profile *profile = two_periods();
    struct heap_sizes *sizes = heap_sizes_of(profile);
    const struct heap_point points[] = {{1000, 10}, {1500, 20}, {2000, 30}, {2500, 40}};
    const uint64_t collections[] = {1200, 1700, 2100};
    const struct heap_series *joined = &sizes->series[1];
    profile_free(profile);
    assert_int_equal(sizes->count, 2);
    assert_true(sizes->series->is_glimpsed && !joined->is_glimpsed);
    assert_true(joined->vms == 2 && joined->peak == 90);
    assert_true(joined->count == 4 && joined->collection_count == 3);
    assert_memory_equal(joined->points, points, sizeof points);
    assert_memory_equal(joined->collections, collections, sizeof collections);
    heap_sizes_free(sizes);
}

static void a_range_keeps_what_is_in_it(void **state)
{
    (void)state;
    struct profile *profile = two_periods();
    heap_sizes_cut(profile, 1500ull * MS, 2100ull * MS);
    assert_int_equal(profile_comment_count(profile), 3);
    assert_string_equal(profile_comment_text(profile, 1),
                        "heap_size vms=2 peak=30 start_ms=1500 points=0:20,500:30 of=service a");
    assert_string_equal(profile_comment_text(profile, 2),
                        "#collections start_ms=1500 times=200 of=service a");
    heap_sizes_cut(profile, 1800ull * MS, 1900ull * MS);
    assert_string_equal(profile_comment_text(profile, 1),
                        "heap_size vms=2 peak=20 start_ms=1800 points=0:20 of=service a");
    profile_free(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(periods_are_joined_in_order),
        cmocka_unit_test(a_range_keeps_what_is_in_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
