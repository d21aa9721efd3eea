/* Safe points: where a thread can be made to call dlopen and malloc.
 *
 * It must hold none of their locks, which it may wherever libc, the loader or another allocator is
 * on its stack, and it must have room on that stack. */
#pragma once

#include "agent/inject/position.h"
#include "agent/os/threads.h"

/* Looks among all threads for a second or two. On success that thread is stopped; else the process
 * is as it was, and `reason` says what stood in the way. */
bool safe_point_find(const struct inject_host *host, struct threads *threads,
                     struct stopped *stopped, struct error *reason);

/* The same for bare system calls, which take no lock: any place will do that has room on its stack.
 */
bool safe_point_find_for_system_calls(const struct inject_host *host, struct threads *threads,
                                      struct stopped *stopped, struct error *reason);
