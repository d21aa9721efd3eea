/* Starting and stopping the profile of this process. */
#pragma once

#include "preload/loader/loaded.h"

#include <sys/types.h>

struct membership {
    int region; /* a descriptor from the agent; profile_start closes it */
    uint32_t ticket;
    pid_t agent; /* 0 if unknown, or in another pid namespace */
    bool waits_at_exit;
    bool attached;     /* injected: samples on a signal that is ignored by default */
    const char *name;  /* if attached: the process's name, in THREAD_NAME_SIZE bytes, */
    uint64_t began_ns; /* and when it started */
};

/* Maps the region, takes the signals, shows the modules to `bind`, and arms the calling thread and
 * all that were adopted. Uses the loader and so malloc. Returns NULL, or why it has not started. */
const char *profile_start(const struct membership *membership, loaded_visitor *bind);

/* Async-signal-safe. The signal handlers and hooks stay, idle. */
void profile_stop(void);

/* Async-signal-safe. Waits, a second at most, until the profile is written, if this is the process
 * whose end the user is waiting for. */
void profile_exit(void);
