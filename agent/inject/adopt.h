/* Bringing under the library the threads that it did not see start.
 *
 * Only a thread can give itself a stack for the handler, so each is stopped for one short call. */
#pragma once

#include "agent/inject/host.h"
#include "agent/os/threads.h"

/* The `data` of each thread. */
struct adoption {
    bool is_done;
    bool is_delicate; /* seen in a call that a stop cuts short */
    bool was_woken;   /* a stop has interrupted a wait */
    unsigned misses;  /* calls of adopt_threads that found it running, and could not adopt it */
};

/* Tries each thread that is not done, for a short time, and has the library take back its signal
 * if the host has reset it. Cheap when there is nothing to do. Returns true if another call should
 * follow soon. */
bool adopt_threads(const struct inject_host *host, struct threads *threads);
