/* No period's file takes the name of an earlier one, which it would replace. */
#include "agent/sink/destination.h"
#include "preload/wire/clock.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static struct destination opened(uint64_t every_ns, uint64_t start_ns)
{
    struct options options = {.output = "/tmp/p-%t", .every_ns = every_ns};
    struct destination destination;
    struct error error;
    assert_true(destination_open(&destination, &options, 1, start_ns, &error));
    return destination;
}

static const char *name_at(struct destination *destination, uint64_t milliseconds)
{
    destination_begin(destination, milliseconds * MILLISECOND);
    return destination->path;
}

static void a_period_begins_late_in_the_second_of_the_next(void **unused)
{
    (void)unused;
    struct destination destination = opened(SECOND, 10800 * MILLISECOND);
    assert_string_equal(destination.path, "/tmp/p-19700101T000010Z");
    assert_string_equal(name_at(&destination, 12200), "/tmp/p-19700101T000012Z");
    assert_string_equal(name_at(&destination, 12800), "/tmp/p-19700101T000013Z");
    assert_string_equal(name_at(&destination, 13800), "/tmp/p-19700101T000014Z");
    assert_string_equal(name_at(&destination, 20800), "/tmp/p-19700101T000020Z");
    destination_release(&destination);
}

static void two_periods_begin_in_one_millisecond(void **unused)
{
    (void)unused;
    struct destination destination = opened(200 * MILLISECOND, 10 * SECOND);
    assert_string_equal(name_at(&destination, 10450), "/tmp/p-19700101T000010.450Z");
    assert_string_equal(name_at(&destination, 10450), "/tmp/p-19700101T000010.451Z");
    assert_string_equal(name_at(&destination, 10600), "/tmp/p-19700101T000010.600Z");
    destination_release(&destination);
}

static void the_clock_is_set_back(void **unused)
{
    (void)unused;
    struct destination destination = opened(10 * SECOND, 30 * SECOND);
    assert_string_equal(name_at(&destination, 40000), "/tmp/p-19700101T000040Z");
    assert_string_equal(name_at(&destination, 30000), "/tmp/p-19700101T000041Z");
    assert_string_equal(name_at(&destination, 40000), "/tmp/p-19700101T000042Z");
    assert_string_equal(name_at(&destination, 50000), "/tmp/p-19700101T000050Z");
    destination_release(&destination);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_period_begins_late_in_the_second_of_the_next),
        cmocka_unit_test(two_periods_begin_in_one_millisecond),
        cmocka_unit_test(the_clock_is_set_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
