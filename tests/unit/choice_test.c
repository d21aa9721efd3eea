/* The choice of coroutines in a poll gives each its due. */
#include "agent/source/await/choice.h"
#include "collapse/base/table.h"

#include <math.h>
#include <stdlib.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    ENTRIES = 6000,
    LASTING = 500,
    MOST = 24,
    POLLS = 20000,
    PARTS = 12,
};

static struct roster roster;

/* The first were met by a search. The rest were born since, and every seventh of those twice. */
static void fill(void)
{
    roster = (struct roster){.entries = table_new(sizeof(struct roster_entry)), .lasting = LASTING};
    for (uint64_t state = 0; state < ENTRIES; state++) {
        struct roster_entry *entry =
            table_value(roster.entries, table_add(roster.entries, &state, sizeof state, NULL));
        *entry = (struct roster_entry){.state = state, .module = 1, .was_waiting = state < LASTING};
        for (unsigned i = 0; state >= LASTING && i < 1u + (state % 7 == 0); i++)
            roster.young[(entry->birth = ++roster.births) % ROSTER_YOUNG] = state;
    }
}

static void test_each_part_of_the_roster_gets_its_weight(void **unused)
{
    (void)unused;
    double sums[PARTS] = {0}, squares[PARTS] = {0};
    struct choice chosen[MOST];
    srand48(1);
    fill();
    for (unsigned poll = 0; poll < POLLS; poll++) {
        uint32_t count = choice_from_roster(&roster, MOST, chosen), kept = 0;
        assert_in_range(count, 1, MOST);
        choice_thin(chosen, count, 3);
        for (const struct choice *at = chosen; at < chosen + count; at++) {
            sums[at->entry->state * PARTS / ENTRIES] += at->weight;
            squares[at->entry->state * PARTS / ENTRIES] += at->weight * at->weight;
            kept += at->weight > 0;
        }
        assert_in_range(kept, 1, 3);
    }
    for (unsigned part = 0; part < PARTS; part++)
        assert_true(fabs(sums[part] - (double)POLLS * ENTRIES / PARTS) < 4.5 * sqrt(squares[part]));
    table_free(roster.entries);
}

static void test_a_small_roster_is_taken_whole(void **unused)
{
    (void)unused;
    static struct choice chosen[ENTRIES];
    fill();
    assert_int_equal(choice_from_roster(&roster, ENTRIES, chosen), ENTRIES);
    for (unsigned i = 0; i < ENTRIES; i++)
        assert_true(chosen[i].entry->state == i && chosen[i].weight == 1);
    table_free(roster.entries);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_part_of_the_roster_gets_its_weight),
        cmocka_unit_test(test_a_small_roster_is_taken_whole)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
