/* Reading a trace, and what its instructions say where its snapshots say too little. */
#pragma once

#include "preload/walk/luajit/object.h"

bool luajit_read_trace(const struct luajit *vm, uint64_t global, uint32_t number,
                       struct luajit_trace *trace);

/* The same, if its code has that address. */
static inline bool luajit_read_trace_at(const struct luajit *vm, uint64_t global, uint32_t number,
                                        uint64_t address, struct luajit_trace *trace)
{
    return luajit_read_trace(vm, global, number, trace) && address - trace->code < trace->code_size;
}

/* Until January 2019 a trace had both counts in `map_count`. Its map follows its snapshots. */
static inline void luajit_mend_trace(struct luajit_trace *trace)
{
    enum {
        SNAPSHOT_SIZE = 8
    };
    uint16_t count = (uint16_t)trace->map_count;
    if (trace->map_count > UINT16_MAX &&
        trace->map - trace->snapshots == (uint64_t)count * SNAPSHOT_SIZE) {
        trace->snapshot_count = count;
        trace->map_count >>= 16;
    }
}

/* Whether the VM of that global state records with the markers of --jit-exact. */
bool luajit_has_markers(const struct luajit *vm, uint64_t global);

/* Whether it runs more Lua functions than the one in which it begins. */
bool luajit_trace_inlines(const struct luajit *vm, const struct luajit_trace *trace);

/* Whether the last call between two snapshots goes through the FFI. */
bool luajit_trace_calls_ffi(const struct luajit *vm, const struct luajit_trace *trace,
                            const struct luajit_snapshot *from, const struct luajit_snapshot *to);
