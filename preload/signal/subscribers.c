#include "preload/signal/subscribers.h"

#include "preload/wire/heap.h"

struct feed_member subscribers_member;

bool subscribers_want(enum feed_topic topic)
{
    struct region *region = subscribers_may_want(topic) ? process_region() : NULL;
    return region && feed_lease_holds(&region->feed.leases[topic], clock_now());
}

__attribute__((cold)) void subscribers_begin_program(void)
{
    for (unsigned i = 0; i < FEED_TOPICS; i++)
        atomic_store_explicit(&subscribers_member.counts[i], 0, memory_order_relaxed);
    atomic_store_explicit(&subscribers_member.program, process.program, memory_order_relaxed);
    atomic_store_explicit(&process.audience, process.program, memory_order_relaxed);
    subscribers_catch_up();
}

bool subscribers_catch_up(void)
{
    struct region *region = process_region();
    if (!region)
        return false;
    /* Acquire, then release: whoever tells a name to this audience finds its lease. */
    uint64_t audience =
        process.program ^ atomic_load_explicit(&region->feed.round, memory_order_acquire);
    return audience != process_audience() &&
           audience != atomic_exchange_explicit(&process.audience, audience, memory_order_release);
}

void subscribers_send(enum feed_lane lane, uint64_t number, const struct record *record)
{
    struct region *region = process_region();
    if (region)
        feed_append(&region->feed, region->feed_bytes, lane, number, record);
}

uint64_t subscribers_count(enum feed_topic topic)
{
    return 1 +
           atomic_fetch_add_explicit(&subscribers_member.counts[topic], 1, memory_order_relaxed);
}

void subscribers_offer(const struct record *record)
{
    const struct sample *sample = (const void *)record;
    enum feed_topic topic = FEED_SAMPLES;
    uint64_t number = 0;
    switch (record->type) {
    case RECORD_SAMPLE:
        if (!sample->weight)
            return;
        topic = sample->kind == SAMPLE_ALLOCATED   ? FEED_ALLOCATIONS
                : sample->kind == SAMPLE_SUSPENDED ? FEED_WORK
                                                   : FEED_SAMPLES;
        number = subscribers_count(topic);
        break;
    case RECORD_HEAP:
        topic = ((const struct heap_record *)record)->block ? FEED_ALLOCATIONS : FEED_HEAPS;
        break;
    case RECORD_CALL:
    case RECORD_STALL:
        return;
    default:
        break;
    }
    if (subscribers_want(topic))
        subscribers_send(FEED_MAIN, number, record);
}
