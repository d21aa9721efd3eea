/* A subscriber's view of a feed: lanes that wrap, lag, have gaps or are damaged; leases; rates. */
#include "agent/source/signal/feed/lane.h"
#include "agent/source/signal/feed/reader.h"
#include "collapse/base/table.h"
#include "preload/walk/hash.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

enum {
    PROGRAM = 77,
    MOST_WORDS = 60,
};

struct bench {
    struct region *region;
    struct feed_file file;
    struct lane lane;
    struct buffer entries;
    uint64_t seed, written;
};

union any_record {
    struct record record;
    struct program_record program;
    struct sample sample;
    uint64_t words[MOST_WORDS];
};

static int open_bench(void **state)
{
    struct bench *bench = *state = calloc(1, sizeof *bench);
    bench->file.fd = memfd_create("feed", 0);
    if (ftruncate(bench->file.fd, sizeof *bench->region) != 0)
        return -1;
    bench->region = region_map(bench->file.fd, sizeof *bench->region, NULL);
    bench->lane.which = FEED_LONG_CALLS;
    return 0;
}

static int close_bench(void **state)
{
    struct bench *bench = *state;
    munmap(bench->region, sizeof *bench->region);
    feed_file_close(&bench->file);
    free(bench->entries.bytes);
    free(bench);
    return 0;
}

static uint64_t draw(struct bench *bench, uint64_t limit)
{
    return ((bench->seed = hash_word(bench->seed, 1)) >> 16) % limit;
}

static void append(struct bench *bench, const union any_record *any)
{
    feed_append(&bench->region->feed, bench->region->feed_bytes, FEED_LONG_CALLS, ++bench->written,
                &any->record);
}

static void write_some(struct bench *bench, uint64_t count)
{
    while (count--)
        append(bench, &(union any_record){.record.size = 8 * (2 + (uint32_t)draw(bench, 58))});
}

static bool take(struct bench *bench, uint64_t now_ns)
{
    bench->entries.size = 0;
    return lane_take(&bench->lane, &bench->file, bench->region->feed.lanes[FEED_LONG_CALLS].head,
                     now_ns, &bench->entries);
}

/* Checks that the numbers just taken rise by one to `last`, and gives the first. */
static uint64_t first_of_run(const struct bench *bench, uint64_t last)
{
    const struct feed_entry *first = (const void *)bench->entries.bytes;
    uint64_t next = first->number;
    for (size_t at = 0; at < bench->entries.size; next++) {
        const struct feed_entry *entry = (const void *)(bench->entries.bytes + at);
        assert_int_equal(entry->number, next);
        at += sizeof *entry + ((const struct record *)(entry + 1))->size;
    }
    assert_int_equal(next, last + 1);
    return first->number;
}

static void test_a_reader_that_keeps_up_gets_each_entry_once(void **state)
{
    struct bench *bench = *state;
    for (unsigned i = 0; i < 30; i++) {
        uint64_t first = bench->written + 1;
        write_some(bench, 1 + draw(bench, 2000));
        assert_true(take(bench, 0));
        assert_int_equal(first_of_run(bench, bench->written), first);
    }
}

static void test_one_that_lags_is_told_once_and_gets_the_last_turn(void **state)
{
    struct bench *bench = *state;
    write_some(bench, 10000);
    assert_false(take(bench, 20 * SECOND));
    assert_in_range(first_of_run(bench, bench->written), 5000, 7000);
    write_some(bench, 100);
    assert_true(take(bench, 20 * SECOND));
    assert_int_equal(first_of_run(bench, bench->written), 10001);
}

static void test_an_entry_that_is_filled_late_holds_up_no_other(void **state)
{
    struct bench *bench = *state;
    write_some(bench, 3);
    bench->region->feed_bytes[offsetof(struct feed_entry, check)] ^= 1;
    assert_true(take(bench, 0));
    assert_int_equal(first_of_run(bench, 3), 2);
    assert_true(take(bench, SECOND));
    assert_int_equal(bench->entries.size, 0);
    bench->region->feed_bytes[offsetof(struct feed_entry, check)] ^= 1;
    assert_true(take(bench, SECOND));
    assert_int_equal(first_of_run(bench, 1), 1);
    assert_int_equal(bench->lane.gap_count, 0);
}

static void ignore(const char *text)
{
    (void)text;
}

/* Entries pass their check, so only the reader stands between their nonsense and the session. */
static void test_records_that_are_made_up(void **state)
{
    struct bench *bench = *state;
    struct options options;
    struct members members;
    options_default(&options);
    options.settings.children = false;
    struct session *session = session_new(&options, getpid(), ignore);
    struct program program = {.identity = {.uid = getuid(), .gid = getgid()}};
    members_init(&members, session, 250);
    members_add(&members, &(struct process){.pid = getpid(), .program = &program},
                &(struct port_recording){.member.program = PROGRAM});
    struct feed_reader reader = {.members = &members, .modules = table_new(0)};
    for (unsigned i = 0; i < 20000; i++) {
        union any_record any;
        for (size_t k = 0; k < MOST_WORDS; k++)
            any.words[k] = draw(bench, 2) ? draw(bench, 4) : draw(bench, 3) ? 0 : bench->seed;
        any.record = (struct record){8 * (2 + (uint32_t)draw(bench, 58)), (uint32_t)draw(bench, 9),
                                     PROGRAM + !draw(bench, 9)};
        append(bench, &any);
        if (i % 100)
            continue;
        if (!draw(bench, 4))
            bench->region->feed.lanes[FEED_LONG_CALLS].head += draw(bench, 1 << 18) * 8;
        take(bench, i * MILLISECOND);
        reader.lacks_names = draw(bench, 2);
        feed_reader_take(&reader, &bench->entries);
    }
    assert_true(session->totals.observations > 10);
    members_clear(&members);
    table_free(reader.modules);
    session_free(session);
}

static void test_a_lease_runs_out_unless_it_is_renewed(void **state)
{
    (void)state;
    struct feed_lease lease = {0};
    assert_false(feed_lease_holds(&lease, SECOND));
    for (uint64_t now = SECOND; now < 9 * FEED_LEASE; now += 2 * FEED_LEASE) {
        lease.state = LEASE_RENEWED;
        assert_true(feed_lease_holds(&lease, now));
        assert_true(feed_lease_holds(&lease, now + FEED_LEASE));
    }
    assert_int_equal(lease.lapses, 0);
    assert_false(feed_lease_holds(&lease, 10 * FEED_LEASE));
    assert_false(feed_lease_holds(&lease, SECOND));
    assert_int_equal(lease.lapses, 1);
}

/* Each of ten functions has every tenth sample. */
static void test_a_change_of_rate_keeps_the_total_and_no_step(void **state)
{
    (void)state;
    static const uint32_t rates[][2] = {{1000, 100}, {99, 99}, {49, 99}, {10000, 999}};
    for (size_t i = 0; i < sizeof rates / sizeof *rates; i++) {
        struct rate_change change = {.seed = i};
        uint64_t weights[10] = {0}, total = 0, due = UINT64_C(100000) * rates[i][1] / rates[i][0];
        for (unsigned k = 0; k < 100000; k++)
            weights[k % 10] += terms_change_rate(&change, 1, rates[i][0], rates[i][1]);
        for (unsigned k = 0; k < 10; k++) {
            assert_in_range(weights[k], due / 10 * 85 / 100, due / 10 * 115 / 100);
            total += weights[k];
        }
        assert_in_range(total, due, due + 1);
    }
}

#define ON_BENCH(test) cmocka_unit_test_setup_teardown(test, open_bench, close_bench)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BENCH(test_a_reader_that_keeps_up_gets_each_entry_once),
        ON_BENCH(test_one_that_lags_is_told_once_and_gets_the_last_turn),
        ON_BENCH(test_an_entry_that_is_filled_late_holds_up_no_other),
        ON_BENCH(test_records_that_are_made_up),
        cmocka_unit_test(test_a_lease_runs_out_unless_it_is_renewed),
        cmocka_unit_test(test_a_change_of_rate_keeps_the_total_and_no_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
