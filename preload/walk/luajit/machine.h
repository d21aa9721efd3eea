/* What is read from LuaJIT's machine code and from the frames that it pushes. Each CPU has its own
 * machine_*.c, for the native stack, and traces_*.c. */
#pragma once

#include "preload/walk/luajit/object.h"

/* Steps out of the interpreter, from so many bytes inside a zone that is not a trace's. */
bool luajit_machine_leave(const struct luajit *vm, const struct native_frame *frame,
                          enum luajit_zone_kind zone, uint64_t inside, struct native_frame *caller);

/* A C frame that was found without unwind tables. */
struct luajit_sighting {
    uint64_t cframe, global;
    bool in_trace;
};

/* Fills in the interpreter's frame at that C frame, as the caller of `frame`. */
bool luajit_machine_reach(const struct luajit *vm, const struct native_frame *frame,
                          struct luajit_sighting found, struct native_frame *caller);

/* Makes `caller` the frame of the running trace instead, if that is seen to have called out. */
void luajit_machine_reach_trace(const struct luajit *vm, const struct native_frame *frame,
                                struct luajit_sighting found, struct native_frame *caller);

/* Steps out of the routine that switches Tarantool's fibers, which has no unwind table, and sets
 * the frame's function. False if the interrupted frame is not in that. */
bool luajit_machine_leave_switch(const struct luajit *vm, struct native_frame *frame,
                                 struct native_frame *caller);

/* The frame to which a sleeping fiber will return from that routine, by the stack pointer saved. */
bool luajit_machine_read_fiber(const struct luajit *vm, uint64_t sp, struct native_frame *frame);

/* The trace in whose code the frame is. `mode` is the VM's. */
bool luajit_machine_find_trace(const struct luajit *vm, uint64_t global, int32_t mode,
                               const struct native_frame *frame, struct luajit_trace *trace);

/* Whether an interrupted frame without a module is in code that the running trace has called. */
bool luajit_machine_is_foreign(const struct luajit *vm, uint64_t global,
                               const struct native_frame *frame);

struct luajit_guard {
    uint64_t end;
    unsigned exit;
    bool is_marker;
};

/* The last guard before an address in a trace; or the trace's start, with exit 0. Always false
 * without LUAJIT_READS_GUARDS. */
bool luajit_machine_last_guard(const struct luajit *vm, uint64_t global,
                               const struct luajit_trace *trace, uint64_t address,
                               struct luajit_guard *guard);

/* Whether the code stores the base of the running trace. */
bool luajit_machine_stores_base(const struct luajit *vm, uint64_t global, const uint8_t *code,
                                size_t size);

/* Whether the code holds a whole marker of the recorder's profiling mode, with its jump. */
bool luajit_machine_has_marker(const struct luajit *vm, const uint8_t *code, size_t size);
