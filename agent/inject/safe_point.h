/* Safe points: where a thread can be made to call dlopen and malloc.
 *
 * It must hold none of their locks, which it may wherever libc, the loader or another allocator is
 * on its stack, and it must have room on that stack. */
#pragma once

#include "agent/inject/host.h"
#include "agent/inject/safe_stop.h"
#include "agent/os/threads.h"

/* Looks among all threads for a second or two. On success that thread is stopped; else the process
 * is as it was, and `reason` says what stood in the way. */
bool safe_point_find(const struct inject_host *host, struct threads *threads,
                     struct stopped *stopped, struct error *reason);

/* The same for bare system calls, which take no lock: any place will do that has room on its stack.
 */
bool safe_point_find_for_system_calls(const struct inject_host *host, struct threads *threads,
                                      struct stopped *stopped, struct error *reason);

enum position {
    /* Starting, ending, in our library, or in a signal handler, whose return resets the mask. */
    POSITION_UNSETTLED,
    POSITION_ANY,
    POSITION_MAY_ALLOCATE,
};

/* Where a stopped thread is, as far as its stack can be walked. */
enum position safe_point_position(const struct inject_host *host, const struct stopped *stopped);

/* As safe_stop, and also fills in `named_call`. */
bool safe_point_stop(const struct inject_host *host, pid_t tid, struct stopped *stopped);
