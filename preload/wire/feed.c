#include "preload/wire/feed.h"

#include "preload/wire/ring.h"

#include <string.h>

/* A race lengthens or shortens a lease by a moment. */
bool feed_lease_holds(struct feed_lease *lease, uint64_t now_ns)
{
    uint8_t state = atomic_load_explicit(&lease->state, memory_order_acquire);
    if (state == LEASE_OVER)
        return false;
    if (state == LEASE_RENEWED) {
        atomic_store_explicit(&lease->until_ns, now_ns + FEED_LEASE, memory_order_relaxed);
        /* Pairs with the acquire above. */
        atomic_store_explicit(&lease->state, LEASE_RUNNING, memory_order_release);
        return true;
    }
    /* An end that lies too far ahead was set in another time namespace. */
    uint64_t left_ns = atomic_load_explicit(&lease->until_ns, memory_order_relaxed) - now_ns;
    if (left_ns < 100 * FEED_LEASE ||
        !atomic_compare_exchange_strong_explicit(&lease->state, &state, LEASE_OVER,
                                                 memory_order_relaxed, memory_order_relaxed))
        return state != LEASE_OVER;
    atomic_fetch_add_explicit(&lease->lapses, 1, memory_order_relaxed);
    return false;
}

static uint64_t check_of(const struct feed_entry *entry, const struct record *record)
{
    const uint64_t odd = 0x9e3779b97f4a7c15u;
    uint64_t check = (entry->position + 1) * odd + entry->number, word;
    for (uint32_t at = 0; at < record->size; at += sizeof word) {
        memcpy(&word, (const uint8_t *)record + at, sizeof word);
        check = ((check << 29 | check >> 35) ^ word) * odd;
    }
    return check;
}

static void put(uint8_t *bytes, struct feed_span span, uint64_t position, const void *from,
                uint32_t size)
{
    uint32_t at = (uint32_t)position & (span.size - 1);
    uint32_t first = size < span.size - at ? size : span.size - at;
    memcpy(bytes + span.start + at, from, first);
    if (first < size)
        memcpy(bytes + span.start, (const uint8_t *)from + first, size - first);
}

/* A writer that is held up for a whole turn of the lane spoils newer entries, which then fail their
 * check. */
void feed_append(struct feed *feed, uint8_t bytes[FEED_SIZE], enum feed_lane lane, uint64_t number,
                 const struct record *record)
{
    if (record->size > RECORD_MAX_SIZE)
        return;
    /* Release: whoever sees this head sees all that the thread has fed before. */
    struct feed_entry entry = {.position = atomic_fetch_add_explicit(&feed->lanes[lane].head,
                                                                     sizeof entry + record->size,
                                                                     memory_order_release),
                               .number = number};
    entry.check = check_of(&entry, record);
    put(bytes, feed_span(lane), entry.position + sizeof entry, record, record->size);
    put(bytes, feed_span(lane), entry.position, &entry, sizeof entry);
}

const struct record *feed_record_at(const void *copy, uint64_t size, uint64_t position)
{
    const struct feed_entry *entry = copy;
    const struct record *record = (const void *)(entry + 1);
    return size >= sizeof *entry + sizeof *record && entry->position == position &&
                   record->size >= sizeof *record && record->size <= RECORD_MAX_SIZE &&
                   record->size <= size - sizeof *entry && record->size % 8 == 0 &&
                   entry->check == check_of(entry, record)
               ? record
               : NULL;
}
