/* What is read from LuaJIT's machine code and from the frames that it pushes. Each CPU has its own.
 */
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
void luajit_machine_reach_trace(const struct luajit *vm, struct luajit_sighting found,
                                struct native_frame *caller);

/* Every trace soon announces itself: it stores its number in the mode. Finds the last such store
 * that begins before `*at`, moves `*at` there, and gives the number; or 0. */
uint32_t luajit_machine_announced(const struct luajit *vm, const uint8_t *code, unsigned *at);

/* Whether the code stores the base of the running trace. */
bool luajit_machine_stores_base(const struct luajit *vm, const uint8_t *code, size_t size);

/* Whether the code holds a whole marker of the recorder's profiling mode, with its jump. */
bool luajit_machine_has_marker(const uint8_t *code, size_t size);
