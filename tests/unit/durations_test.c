#include "agent/sink/latency/durations.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

enum {
    MOST = 500
};

static int by_value(const void *left, const void *right)
{
    uint64_t one = *(const uint64_t *)left, other = *(const uint64_t *)right;
    return (one > other) - (one < other);
}

static void percentiles_agree_with_sorting(void **state)
{
    (void)state;
    unsigned seed = 1;
    for (size_t count = 1; count <= MOST; count++) {
        struct durations durations = {0};
        uint64_t values[MOST];
        for (size_t i = 0; i < count; i++) {
            values[i] = (uint64_t)rand_r(&seed) << 15 >> rand_r(&seed) % 47;
            durations_add(&durations, values[i]);
        }
        qsort(values, count, sizeof *values, by_value);
        for (unsigned percent = 1; percent < 100; percent++) {
            uint64_t exact = values[(count * percent + 99) / 100 - 1];
            assert_in_range(durations_percentile(&durations, percent), exact - exact / 32,
                            exact + exact / 32);
        }
        assert_int_equal(durations_percentile(&durations, 100), values[count - 1]);
        assert_int_equal(durations.min, values[0]);
    }
}

static void a_duration_beyond_the_buckets_is_still_the_maximum(void **state)
{
    (void)state;
    struct durations durations = {0};
    durations_add(&durations, 7);
    durations_add(&durations, UINT64_MAX - 7);
    assert_int_equal(durations_percentile(&durations, 50), 7);
    assert_int_equal(durations_percentile(&durations, 99), UINT64_MAX - 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentiles_agree_with_sorting),
        cmocka_unit_test(a_duration_beyond_the_buckets_is_still_the_maximum),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
