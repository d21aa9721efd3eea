/* A ring of records, in memory shared with the agent.
 *
 * One writer, whoever has claimed the ring, and one reader, the agent. Neither waits. Neither
 * trusts what the other, or a third process, has stored in the ring's fields. */
#pragma once

#include "preload/wire/record.h"

#include <stdatomic.h>
#include <stdbool.h>

enum {
    RING_SIZE = 64 * 1024,
    RECORD_MAX_SIZE = RING_SIZE / 2,
};

struct ring {
    _Alignas(64) _Atomic uint64_t writer; /* the program that has claimed it, or 0 */
    _Atomic uint64_t head, tail;          /* bytes ever written, and ever read */
};

/* A sample whose last frames, those of the root, are those of the last one that its thread wrote.
 * If it comes right after that in a ring, it is cut short of them. Zero at first. */
struct ring_sequel {
    uint32_t common_size;
    const struct ring *ring; /* of the last one; NULL if that was not written */
    uint64_t head;           /* just after it */
};

/* Async-signal-safe. Claims the ring for the record's program, copies the record in and lets go.
 * False if the ring is claimed or has no room. The sequel may be NULL. */
bool ring_append(struct ring *ring, uint8_t bytes[RING_SIZE], const struct record *record,
                 struct ring_sequel *sequel);

/* Copies out all that was written since the last call, and returns its size. It is a run of records
 * unless the writer is corrupt. */
uint32_t ring_take(struct ring *ring, const uint8_t bytes[RING_SIZE], uint8_t out[RING_SIZE]);
