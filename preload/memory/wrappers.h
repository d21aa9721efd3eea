/* The functions that stand in for Lua allocators, one for each. A VM keeps its allocator's data,
 * which its host may look at.
 *
 * A wrapper leads to the same allocator for good: a VM can hand it out, and others may keep it. */
#pragma once

#include "preload/libc/libc.h"

/* 0 if all of them are taken. Any thread, at any time. */
uint64_t wrappers_for(uint64_t allocator);

/* The allocator behind a wrapper; any other address as it is. */
uint64_t wrappers_original(uint64_t function);

/* For a new profile, since a VM may still have the wrapper of an earlier one. */
void wrappers_follow_settings(void);

/* From now on, `wrappers_are_calling` is true while a wrapper's allocator runs. Hooks on malloc
 * then know not to count the block again. */
void wrappers_announce_calls(void);
extern LIBC_THREAD_LOCAL bool wrappers_are_calling;
