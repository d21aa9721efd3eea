/* Events keep their weight through every bound, cut and code. */
#include "collapse/model/time_code.h"
#include "preload/wire/clock.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#define START (UINT64_C(1800000000) * SECOND)

enum {
    STACKS = 37,
    LANES = 5,
};

/* Of every kind, over so many seconds. Adds their weights to the totals. */
static void add_random(struct events *events, unsigned short seed[3], unsigned count,
                       unsigned seconds, uint64_t totals[STACKS])
{
    for (unsigned i = 0; i < count; i++) {
        long kind = nrand48(seed) % 10;
        struct event event = {(uint32_t)(nrand48(seed) % STACKS), .weight = 1};
        event.time_ns = kind ? START + (uint64_t)(erand48(seed) * seconds * 1e9) : 0;
        event.span_ns = kind < 3 ? (uint64_t)nrand48(seed) : 0;
        event.weight += kind < 5 ? (uint64_t)nrand48(seed) << 12 >> nrand48(seed) % 43 : 0;
        totals[event.stack] += event.weight;
        events_add(events, event);
    }
}

static void a_long_recording_stays_within_its_bound(void **unused)
{
    (void)unused;
    struct events events = {.most = 4096};
    uint64_t totals[STACKS + 1] = {[STACKS] = 1}, rare_ns = START + 1000 * SECOND;
    events_add(&events, (struct event){STACKS, rare_ns, 0, 1});
    for (unsigned short round = 0; round < 100; round++) {
        add_random(&events, (unsigned short[]){round, 2, 3}, 1000, 86400, totals);
        assert_true(events.capacity <= events.most);
    }
    uint64_t *kept = events_totals(&events, STACKS + 1), step_ns = events_step_ns(&events);
    assert_memory_equal(kept, totals, sizeof totals);
    assert_in_range(step_ns, 500 * SECOND, 3000 * SECOND);
    assert_int_equal(events_at(&events, 0).time_ns, rare_ns / step_ns * step_ns);
    free(kept);
    events_release(&events);
}

static void more_stacks_than_the_bound_cost_no_precision(void **unused)
{
    (void)unused;
    struct events events = {.most = 64};
    for (uint32_t i = 0; i < 10000; i++)
        events_add(&events, (struct event){i, START + i * SECOND, 0, 1});
    assert_int_equal(events_step_ns(&events), EVENTS_STEP_NS);
    assert_int_equal(events_count(&events), 10000);
    events_release(&events);
}

static uint64_t digest(const struct events *events)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < events_count(events); i++) {
        struct event event = events_at(events, i);
        sum +=
            (event.time_ns + 1) * (event.span_ns + 3) * (2 * event.weight + 1) * (event.stack + 1);
    }
    return sum;
}

static void the_code_gives_back_every_event(void **unused)
{
    (void)unused;
    for (unsigned short round = 0; round < 60; round++) {
        struct events events = {.doublings = round % 3}, again = {0}, cut_short = {0};
        uint64_t totals[STACKS] = {0};
        struct time_code_sample samples[STACKS];
        add_random(&events, (unsigned short[]){round, 5, 7}, 1U + round * round, 100, totals);
        for (uint32_t i = 0; i < STACKS; i++)
            samples[i] = (struct time_code_sample){i * i % LANES, totals[i]};
        struct time_code code = {.samples = samples, .sample_count = STACKS};
        struct buffer bytes = time_code_write(&code, &events);
        assert_true(time_code_read(&code, (struct span){bytes.bytes, bytes.size}, &again));
        assert_int_equal(events_count(&again), events_count(&events));
        assert_int_equal(digest(&again), digest(&events));
        assert_false(time_code_read(&code, (struct span){bytes.bytes, bytes.size - 1}, &cut_short));
        free(bytes.bytes);
        events_release(&events);
        events_release(&again);
        events_release(&cut_short);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_recording_stays_within_its_bound),
        cmocka_unit_test(more_stacks_than_the_bound_cost_no_precision),
        cmocka_unit_test(the_code_gives_back_every_event),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
