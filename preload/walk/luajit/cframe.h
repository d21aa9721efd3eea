/* The interpreter's frames on the native stack: stepping over them and over trace code, and
 * finding them where the native walk cannot. */
#pragma once

#include "preload/walk/luajit/object.h"

bool luajit_read_cframe(const struct luajit *vm, uint64_t address, struct luajit_cframe *cframe);

/* The walker's `step`. Between a trace and the interpreter's caller it puts a frame for the
 * interpreter, so that every C frame on the stack is the `sp` of one native frame. */
bool luajit_step(struct walk *walk, const struct runtime *runtime, struct native_frame *frame,
                 struct native_frame *caller);

/* For a frame in the interpreter. With LUAJIT_ZONE_NONE its `sp` is a C frame. */
enum luajit_zone_kind luajit_zone_of(const struct luajit *vm, const struct native_frame *frame);

/* The innermost C frame that is in use at or above `sp`, or 0, without the help of unwind tables.
 * `frame` is the last native frame that is known. */
uint64_t luajit_cframe_search(const struct luajit *vm, const struct native_frame *frame,
                              uint64_t sp);

/* The first C frame in use from `sp` up to `end`, with its state, or 0. Needs no walk. */
uint64_t luajit_cframe_scan(const struct luajit *vm, uint64_t sp, uint64_t end,
                            struct luajit_state *state);

/* Notes that this thread runs that VM, for the day when its registers do not tell. */
void luajit_cframe_remember(const struct luajit *vm, uint64_t global);
