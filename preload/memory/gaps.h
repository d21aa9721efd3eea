/* Which allocations are sampled. Each thread counts bytes down to its next sample. The gaps are
 * random and have no memory, so no pattern of allocations can keep step with them. */
#pragma once

#include "preload/libc/libc.h"

#include <stddef.h>

extern LIBC_THREAD_LOCAL uint64_t gap_left;

/* Counts the bytes. If this returns true, the caller must call gaps_renew. */
static inline bool gaps_run_out(size_t size)
{
    return __builtin_sub_overflow(gap_left, size, &gap_left);
}

/* Draws the next gap. If the allocation is to be sampled, returns the mean of the gap that it has
 * ended; else 0. */
uint32_t gaps_renew(size_t size);

/* After a sample that had to follow so many frames: a deep stack makes the next gap longer, which
 * keeps down the cost of a byte. */
void gaps_stretch(uint32_t frames);

/* In a forked child, which must not repeat its parent's gaps. */
void gaps_after_fork(void);
