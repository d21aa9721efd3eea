/* A trace's snapshots: which one holds at an address, and the frames that it describes. */
#pragma once

#include "preload/walk/luajit/stack.h"

struct luajit_snapshots {
    const struct luajit_trace *trace;
    uint64_t global;
    uint8_t size;     /* of one in this build */
    bool has_offsets; /* or else `code_offset` is only set by luajit_snapshot_find */
};

/* Opens the trace's snapshots, and finds the one that holds at an address in its code. */
bool luajit_snapshot_find(const struct luajit *vm, struct luajit_snapshots *snapshots,
                          uint64_t address, struct luajit_snapshot *found, unsigned *index);

/* After that. False past the last. */
bool luajit_snapshot_read(const struct luajit *vm, const struct luajit_snapshots *snapshots,
                          unsigned index, struct luajit_snapshot *snapshot);

/* The one that follows a call through the FFI, if that is what the trace is making where `from`,
 * with that index, was found. */
bool luajit_snapshot_after_ffi(const struct luajit *vm, const struct luajit_snapshots *snapshots,
                               unsigned index, struct luajit_snapshot from,
                               struct luajit_snapshot *after);

/* Fills the overlay for a trace that runs at `base`, and gives its top frame's base and pc. */
bool luajit_snapshot_load(const struct luajit *vm, const struct luajit_trace *trace,
                          const struct luajit_snapshot *snapshot, uint64_t base,
                          struct luajit_overlay *overlay, uint64_t *top, uint64_t *pc);
