/* What the searches of this folder read from machine code. Each CPU has its own. */
#pragma once

#include "agent/arch/cpu.h"

/* How far the prologue leaves the stack pointer below the frame pointer. The frame is larger if it
 * is aligned, calls alloca or has pushed arguments. */
uint64_t code_least_frame_size(struct memory *memory, const struct native_frame *frame);

/* Where a call to `target` arrives: through the import slot, if it is a stub. */
uint64_t code_past_stub(struct memory *memory, uint64_t target);

/* Whether a call through a pointer ends at `address`. */
bool code_follows_pointer_call(struct memory *memory, uint64_t address);

/* False if a frame record cannot be `size` below the end of its frame, by what it says of its
 * caller. With a link register, each signal frame leaves what looks like a copy of one. */
bool code_record_ends_frame(struct walk *walk, uint64_t address, const uint64_t record[2],
                            uint64_t size);
