/* What a trace's instructions say, where its snapshots say too little. */
#pragma once

#include "preload/walk/luajit/object.h"

/* Whether the VM of that global state records with the markers of --jit-exact. */
bool luajit_has_markers(const struct luajit *vm, uint64_t global);

/* Whether it runs more Lua functions than the one in which it begins. */
bool luajit_trace_inlines(const struct luajit *vm, const struct luajit_trace *trace);

/* Whether the last call between two snapshots goes through the FFI. */
bool luajit_trace_calls_ffi(const struct luajit *vm, const struct luajit_trace *trace,
                            const struct luajit_snapshot *from, const struct luajit_snapshot *to);
