/* From a frame of Go code to its caller's. Go lays frames out differently on each CPU. A step
 * changes `caller` only if it returns true. */
#pragma once

#include "agent/runtime/go/sites.h"

/* A parked goroutine's link register, from a copy of its struct g; 0 where the CPU has none. */
uint64_t go_saved_link(const uint8_t *g, const struct go_release *release);
struct registers go_parked_registers(uint64_t sp, uint64_t ip, uint64_t link);

bool go_follow_frame_pointer(struct walk *walk, const struct native_frame *frame,
                             struct native_frame *caller);

/* By the size that the site gives the frame. */
bool go_step_out(struct walk *walk, const struct runtime *runtime, const struct go_site *site,
                 const struct native_frame *frame, struct native_frame *caller);
