/* The library's side of preload/wire/feed.h. Any thread, at any time. */
#pragma once

#include "preload/signal/process.h"

extern struct feed_member subscribers_member;

/* Whether a lease may be running. Two loads, for a hook. */
static inline bool subscribers_may_want(enum feed_topic topic)
{
    struct region *region = process_region();
    return region && atomic_load_explicit(&region->feed.leases[topic].state, memory_order_relaxed);
}

/* Reads the clock only if they may. */
bool subscribers_want(enum feed_topic topic);

/* The process has a new number in `process.program`. */
void subscribers_begin_program(void);

/* Brings `process.audience` up to date. Before each walk. True if it has changed. */
bool subscribers_catch_up(void);

/* Whether they want it or not. `number` is as in struct feed_entry. */
void subscribers_send(enum feed_lane lane, uint64_t number, const struct record *record);

/* Gives the next number in the topic's count. */
uint64_t subscribers_count(enum feed_topic topic);

/* Counts any record but a call's, and sends it if its topic is wanted. */
void subscribers_offer(const struct record *record);
