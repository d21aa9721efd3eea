/* What holds the script heap of a running process, for `luasamp heap`. Nothing is loaded into it.
 */
#pragma once

#include "agent/heap/graph/retention.h"
#include "agent/observe/process.h"

#include <stdio.h>

struct heap_snapshot {
    /* Set by the caller, in an otherwise zeroed struct. The last two are optional. */
    struct process *process;
    const char *service;
    void (*progress)(const char *text);

    struct retention retention; /* with remarks on all that the user should know */
    uint64_t time_ns;           /* since the epoch */
    uint64_t pause_ns;          /* the longest for which a thread was stopped */
};

/* Whatever the result, heap_snapshot_free follows. */
bool heap_snapshot_take(struct heap_snapshot *snapshot, struct error *error);
void heap_snapshot_free(struct heap_snapshot *snapshot);

/* A stack for each box, in bytes, with pprof's columns for memory in use. */
struct profile *heap_snapshot_profile(const struct heap_snapshot *snapshot);

/* The paths that retain most, each below the one that it is a part of. With 0 `rows`, all. */
void heap_snapshot_table(const struct heap_snapshot *snapshot, size_t rows, FILE *out);
