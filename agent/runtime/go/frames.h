/* From a frame of Go code to its caller's. Go lays frames out differently on each CPU. Each of
 * these changes `caller` only if it returns true. */
#pragma once

#include "agent/runtime/go/sites.h"

bool go_follow_frame_pointer(struct walk *walk, const struct native_frame *frame,
                             struct native_frame *caller);

/* By the size that the site gives the frame. */
bool go_step_out(struct walk *walk, const struct runtime *runtime, const struct go_site *site,
                 const struct native_frame *frame, struct native_frame *caller);
