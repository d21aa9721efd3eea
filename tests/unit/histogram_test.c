#include "agent/session/histogram.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static void buckets_change_at_powers_of_two(void **state)
{
    (void)state;
    assert_int_equal(histogram_bucket(0), 0);
    for (unsigned bit = 0; bit < 64; bit++) {
        assert_int_equal(histogram_bucket(UINT64_C(1) << bit), bit + 1);
        assert_int_equal(histogram_bucket((UINT64_C(1) << bit) - 1), bit);
    }
}

static void a_lone_value_shows_beside_many(void **state)
{
    (void)state;
    struct histogram histogram = {0};
    histogram_add(&histogram, 1000, 9999);
    histogram_add(&histogram, 4000, 1);
    histogram_add(&histogram, 1, 0);
    char *text = histogram_text(&histogram, "microseconds");
    assert_string_equal(text,
                        "min/avg/max: 1000/1000/4000\n"
                        "          microseconds |                                        | count\n"
                        "      512 ->      1023 |@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@| 9999\n"
                        "     1024 ->      2047 |                                        | 0\n"
                        "     2048 ->      4095 |@                                       | 1\n");
    free(text);
}

static void the_ends_of_the_range_have_rows(void **state)
{
    (void)state;
    struct histogram histogram = {0};
    char *text = histogram_text(&histogram, "us");
    assert_string_equal(text, "");
    free(text);
    histogram_add(&histogram, 0, 1);
    histogram_add(&histogram, UINT64_MAX, 1);
    text = histogram_text(&histogram, "us");
    assert_non_null(strstr(text, " 0 ->         0 |@"));
    assert_non_null(strstr(text, "9223372036854775808 -> 18446744073709551615 |@"));
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buckets_change_at_powers_of_two),
        cmocka_unit_test(a_lone_value_shows_beside_many),
        cmocka_unit_test(the_ends_of_the_range_have_rows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
