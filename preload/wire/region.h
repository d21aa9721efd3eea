/* The memory that the agent shares with every process of one profile: a sealed memfd.
 *
 * Any of those processes can write anything here, so every reader copies first and checks after. */
#pragma once

#include "preload/arch/arch.h"
#include "preload/wire/entry.h"
#include "preload/wire/facts.h"
#include "preload/wire/feed.h"
#include "preload/wire/ring.h"
#include "preload/wire/schedule.h"
#include "preload/wire/settings.h"
#include "wire_version.h"

#include <stddef.h>

enum {
    REGION_RINGS = 256,
    REGION_FACTS = 32,
    REGION_AMPLE_TASKS = 128, /* under a lower ulimit -u, the agent's threads would be missed */
};

struct region {
    uint32_t version;       /* WIRE_VERSION, which version.sh works out; first in every version */
    uint32_t rings_missing; /* the file ends before so many of the last rings */
    uint32_t spare_tasks;   /* not 0 if ending the profile would free a thread or a process */
    struct settings settings;

    _Atomic uint32_t stopped;   /* the profile is complete */
    _Atomic uint32_t heartbeat; /* changes at least once a second while the agent runs */
    _Atomic uint32_t facts_changes;
    _Atomic uint32_t rings_used;   /* no later ring was ever written */
    _Atomic uint32_t entries_used; /* nor any later slot claimed */

    _Alignas(64) _Atomic uint64_t lost;
    _Atomic uint64_t lost_releases; /* records that would have told of freed memory */
    _Atomic uint32_t forks;
    _Atomic uint32_t is_crowded; /* a process asks for those; it then wakes flush_wanted */
    /* Futexes. An exiting process adds to the first, and waits until the second has caught up. */
    _Atomic uint32_t flush_wanted, flush_done;
    _Atomic uint32_t facts_claimed;
    _Atomic uint64_t facts_for[REGION_FACTS]; /* the fingerprint, once facts[i] is complete */

    struct feed feed;

    _Alignas(64) struct shared_schedule schedule;

    struct entry_slot entries[ENTRY_SLOTS];
    struct ring rings[REGION_RINGS];
    struct facts facts[REGION_FACTS];
    _Alignas(CPU_MIN_PAGE) uint8_t bytes[REGION_RINGS][RING_SIZE];
    uint8_t feed_bytes[FEED_SIZE]; /* the first to go where the file must be smaller */
};

#define REGION_HEAD_SIZE offsetof(struct region, schedule)
#define REGION_LEAST_SIZE (offsetof(struct region, bytes) + RING_SIZE)

/* Maps a region's file of that size, over an earlier region unless `address` is NULL. Private
 * memory stands in for missing rings, so that no index can fault. NULL on failure. */
struct region *region_map(int fd, size_t size, struct region *address);

/* Async-signal-safe. Appends to the ring of that CPU, or to the next one that will take the record,
 * so that only as much memory is touched as the load needs. False if none will. */
bool region_append(struct region *region, uint32_t cpu, const struct record *record,
                   struct ring_sequel *sequel);

/* The bytes that wait in the ring of that number, which goes round. */
static inline uint64_t region_waiting(struct region *region, uint32_t number)
{
    struct ring *ring = &region->rings[number % REGION_RINGS];
    return atomic_load_explicit(&ring->head, memory_order_relaxed) -
           atomic_load_explicit(&ring->tail, memory_order_relaxed);
}

/* Async-signal-safe. False if there is no room. */
bool region_publish(struct region *region, const struct facts *facts);

/* Async-signal-safe. Copies the newest facts about a module; `out` may be NULL. */
bool region_facts(struct region *region, uint64_t fingerprint, struct facts *out);
