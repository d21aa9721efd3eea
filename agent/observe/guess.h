/* Registers that /proc does not show for a blocked thread, worked out from its memory. */
#pragma once

#include "preload/walk/walk.h"

#include <sys/types.h>

/* The frame pointer of a frame that keeps one. Suits walk.guess_frame_pointer. */
bool guess_frame_pointer(struct walk *walk, const struct native_frame *frame, uint64_t *rbp);

/* The thread's fs base, or 0. */
uint64_t guess_thread_pointer(struct memory *memory, pid_t tid);
