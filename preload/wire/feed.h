/* The feed: copies of the library's records, for subscribers. Those are other runs of luasamp,
 * which work beside the recording that owns the region. They reach the feed through a process's
 * memory, so they need the right to read that, and nothing of the recording's agent.
 *
 * A subscriber writes only leases and the round. No writer knows how far anybody has read: a lane
 * is written over and over, and each entry proves by itself that it is whole and new. */
#pragma once

#include "preload/wire/clock.h"
#include "preload/wire/owner.h"
#include "preload/wire/record.h"

#include <stdatomic.h>
#include <stdbool.h>

/* For so long after its last renewal a topic is still fed. */
#define FEED_LEASE (3 * SECOND)

enum feed_topic {
    FEED_SAMPLES, /* of CPU time, with threads' names; and all records that give keys a meaning */
    FEED_CALLS,
    FEED_HEAPS,       /* the sizes of VMs */
    FEED_ALLOCATIONS, /* their samples and releases, if the recording takes any */
    FEED_WORK,        /* with calls: what `latency --coroutines` needs */
    FEED_TOPICS
};

/* A flood in one lane costs the others nothing. A record may need one in the same lane or a later
 * one, so the heads are read in this order. */
enum feed_lane {
    FEED_LONG_CALLS,
    FEED_SHORT_CALLS, /* and the beginnings of all */
    FEED_MAIN,
    FEED_LANES
};

enum {
    FEED_SIZE = 7 << 20
};

struct feed_span {
    uint32_t start, size; /* a power of two */
};

static inline struct feed_span feed_span(enum feed_lane lane)
{
    static const struct feed_span spans[FEED_LANES] = {[FEED_LONG_CALLS] = {0, 1 << 20},
                                                       [FEED_SHORT_CALLS] = {1 << 20, 4 << 20},
                                                       [FEED_MAIN] = {5 << 20, 2 << 20}};
    return spans[lane];
}

enum feed_lease_state {
    LEASE_OVER,
    LEASE_RENEWED, /* all that a subscriber writes; so their clocks need not agree */
    LEASE_RUNNING, /* the library has seen that, and set `until_ns` */
};

struct feed_lease {
    _Atomic uint8_t state;
    _Atomic uint32_t lapses; /* how often it has run out */
    _Atomic uint64_t until_ns;
};

struct feed {
    /* A subscriber writes a random number here, after its leases. Every process then tells its
     * program, its modules and its names anew. */
    _Atomic uint64_t round;
    struct feed_lease leases[FEED_TOPICS];

    /* Set once, by the recording's agent. */
    uint64_t identity; /* random; 0 if the region's file ends before the lanes */
    struct attach_owner recorder;
    int32_t descriptor; /* the recorder's, of that file */

    struct {
        _Alignas(64) _Atomic uint64_t head; /* bytes ever given to writers */
    } lanes[FEED_LANES];
};

/* A record follows. */
struct feed_entry {
    uint64_t position; /* in the lane: the head before it */
    uint64_t number;   /* its place in its program's count of its topic; 0 if it is not counted */
    uint64_t check;
};

enum feed_hooks {
    FEED_HOOKED = 1,   /* some module's calls into Lua can be timed */
    FEED_UNHOOKED = 2, /* some module's could be only by a recording that was started for that */
};

/* What each process shows of itself to subscribers, in its own memory. Relaxed. */
struct feed_member {
    _Atomic uint64_t program;
    _Atomic uint64_t counts[FEED_TOPICS]; /* of samples, and of calls that ended, fed or not */
    _Atomic uint32_t hooks;
};

/* Async-signal-safe. Whether the topic is to be fed. Ends a lease that has run out. */
bool feed_lease_holds(struct feed_lease *lease, uint64_t now_ns);

/* Async-signal-safe. Never waits and never fails. */
void feed_append(struct feed *feed, uint8_t bytes[FEED_SIZE], enum feed_lane lane, uint64_t number,
                 const struct record *record);

/* The record of the entry that was written at that position, or NULL if the `size` bytes of this
 * copy begin with anything else. */
const struct record *feed_record_at(const void *copy, uint64_t size, uint64_t position);
