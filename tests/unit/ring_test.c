/* The rings and the region, with writers and a reader at once. Built with ThreadSanitizer. */
#include "preload/wire/region.h"

#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <cmocka.h>

enum {
    WRITERS = 4,
    RECORDS = 20000, /* of each writer */
    MOST_WORDS = 60,
};

struct message {
    struct record record;
    uint64_t number;
    uint64_t words[MOST_WORDS];
};

static struct region *region;
static atomic_uint writers_left;
static _Alignas(8) uint8_t taken[RING_SIZE];

static int map_region(void **state)
{
    (void)state;
    region = mmap(NULL, sizeof *region, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return region == MAP_FAILED;
}

static int unmap_region(void **state)
{
    (void)state;
    return munmap(region, sizeof *region);
}

static struct message compose(uint64_t program, uint64_t number)
{
    size_t count = number * 7 % MOST_WORDS;
    struct message message = {
        {record_size(offsetof(struct message, words) + 8 * count), 0, program}, .number = number};
    for (size_t i = 0; i < count; i++)
        message.words[i] = (program << 48 | number << 8) + i;
    return message;
}

static void *write_all(void *program)
{
    for (uint64_t number = 0; number < RECORDS; number++) {
        struct message message = compose((uint64_t)program, number);
        while (!region_append(region, (uint32_t)number % 2, &message.record, NULL))
            sched_yield();
    }
    writers_left--;
    return NULL;
}

/* Checks each record, and that one writer's records in one ring keep their order. */
static unsigned read_ring(uint32_t index, bool seen[WRITERS][RECORDS], uint64_t next[WRITERS])
{
    unsigned count = 0;
    uint32_t size = ring_take(&region->rings[index], region->bytes[index], taken);
    for (uint32_t at = 0; at < size; count++) {
        const struct message *message = (const void *)(taken + at);
        uint64_t writer = message->record.program - 1;
        assert_in_range(writer, 0, WRITERS - 1);
        assert_in_range(message->number, next[writer], RECORDS - 1);
        struct message expected = compose(message->record.program, message->number);
        assert_memory_equal(message, &expected, expected.record.size);
        assert_false(seen[writer][message->number]);
        seen[writer][message->number] = true;
        next[writer] = message->number + 1;
        at += expected.record.size;
    }
    return count;
}

static void every_record_arrives_once_and_whole(void **state)
{
    (void)state;
    static bool seen[WRITERS][RECORDS];
    static uint64_t next[REGION_RINGS][WRITERS];
    pthread_t writers[WRITERS];
    unsigned count = 0;
    writers_left = WRITERS;
    for (uintptr_t i = 0; i < WRITERS; i++)
        assert_int_equal(pthread_create(&writers[i], NULL, write_all, (void *)(i + 1)), 0);
    for (bool is_last = false; !is_last; sched_yield()) {
        is_last = !writers_left;
        for (uint32_t i = 0; i < atomic_load_explicit(&region->rings_used, memory_order_relaxed);
             i++)
            count += read_ring(i, seen, next[i]);
    }
    for (unsigned i = 0; i < WRITERS; i++)
        pthread_join(writers[i], NULL);
    assert_int_equal(count, WRITERS * RECORDS);
}

static void a_full_ring_drops_until_it_is_read(void **state)
{
    (void)state;
    struct ring *ring = &region->rings[0];
    struct message message = compose(1, 1);
    uint32_t fitting = RING_SIZE / message.record.size;
    for (unsigned lap = 0; lap < 3; lap++) {
        for (uint32_t i = 0; i < fitting; i++)
            assert_true(ring_append(ring, region->bytes[0], &message.record, NULL));
        assert_false(ring_append(ring, region->bytes[0], &message.record, NULL));
        assert_int_equal(ring_take(ring, region->bytes[0], taken), fitting * message.record.size);
        for (uint32_t i = 0; i < fitting; i++)
            assert_memory_equal(taken + i * message.record.size, &message, message.record.size);
    }
}

static void a_claimed_ring_is_passed_over(void **state)
{
    (void)state;
    struct message message = compose(1, 1);
    for (unsigned i = 0; i < REGION_RINGS; i++)
        region->rings[i].writer = 2;
    assert_false(region_append(region, UINT32_MAX, &message.record, NULL));
    region->rings[3].writer = 0;
    assert_true(region_append(region, 200, &message.record, NULL));
    assert_int_equal(ring_take(&region->rings[3], region->bytes[3], taken), message.record.size);
}

/* The size in which the sample arrives. */
static uint32_t send_sequel(uint32_t cpu, struct ring_sequel *sequel)
{
    struct message message = compose(1, 5);
    sequel->common_size = sizeof(struct frame);
    assert_true(region_append(region, cpu, &message.record, sequel));
    uint32_t size = ring_take(&region->rings[cpu], region->bytes[cpu], taken);
    assert_int_equal(((const struct record *)taken)->size, size);
    return size;
}

static void a_sample_is_cut_only_right_after_its_threads_last(void **state)
{
    (void)state;
    struct ring_sequel ours = {0}, theirs = {0};
    uint32_t whole = compose(1, 5).record.size, cut = whole - (uint32_t)sizeof(struct frame);
    assert_int_equal(send_sequel(0, &ours), whole);
    assert_int_equal(send_sequel(0, &ours), cut);
    assert_int_equal(send_sequel(0, &theirs), whole);
    assert_int_equal(send_sequel(0, &ours), whole);
    assert_int_equal(send_sequel(1, &ours), whole);
    assert_int_equal(send_sequel(1, &ours), cut);
    assert_int_equal(send_sequel(0, &ours), whole);
}

static void wild_positions_lose_records_and_nothing_else(void **state)
{
    (void)state;
    struct ring *ring = &region->rings[0];
    struct message message = compose(1, 5);
    const uint64_t positions[] = {0, 3, RING_SIZE - 8, RING_SIZE + 1, 1ull << 32, UINT64_MAX - 8};
    const size_t count = sizeof positions / sizeof *positions;
    for (size_t i = 0; i < count * count; i++) {
        ring->head = positions[i / count];
        ring->tail = positions[i % count];
        ring_append(ring, region->bytes[0], &message.record, NULL);
        assert_in_range(ring_take(ring, region->bytes[0], taken), 0, RING_SIZE);
        assert_true(ring_append(ring, region->bytes[0], &message.record, NULL));
        assert_int_equal(ring_take(ring, region->bytes[0], taken), message.record.size);
        assert_memory_equal(taken, &message, message.record.size);
    }
    assert_memory_equal(region->bytes[1], region->bytes[2], RING_SIZE);
}

static void *publish_all(void *first)
{
    struct facts facts = {0};
    for (uint64_t module = (uint64_t)first; module <= REGION_FACTS; module += WRITERS) {
        facts.module = module;
        memset(facts.data, (int)module, sizeof facts.data);
        region_publish(region, &facts);
    }
    return NULL;
}

static void facts_are_seen_whole_or_not_at_all(void **state)
{
    (void)state;
    static struct facts facts, expected;
    pthread_t writers[WRITERS];
    for (uintptr_t i = 0; i < WRITERS; i++)
        assert_int_equal(pthread_create(&writers[i], NULL, publish_all, (void *)(i + 1)), 0);
    for (expected.module = 1; expected.module <= REGION_FACTS; expected.module++) {
        while (!region_facts(region, expected.module, &facts))
            sched_yield();
        memset(expected.data, (int)expected.module, sizeof expected.data);
        assert_memory_equal(&facts, &expected, sizeof facts);
    }
    for (unsigned i = 0; i < WRITERS; i++)
        pthread_join(writers[i], NULL);
    assert_false(region_publish(region, &expected));
    assert_false(region_facts(region, expected.module, NULL));
}

#define IN_REGION(test) cmocka_unit_test_setup_teardown(test, map_region, unmap_region)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_REGION(every_record_arrives_once_and_whole),
        IN_REGION(a_full_ring_drops_until_it_is_read),
        IN_REGION(a_claimed_ring_is_passed_over),
        IN_REGION(a_sample_is_cut_only_right_after_its_threads_last),
        IN_REGION(wild_positions_lose_records_and_nothing_else),
        IN_REGION(facts_are_seen_whole_or_not_at_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
