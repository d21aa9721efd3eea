/* Where samples come from. A source gives them to session_add when the session's loop calls it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Each is optional, and is given the state that was added with it. */
struct source_calls {
    /* At the time, or for the descriptor, of its struct wakeup. */
    void (*poll)(void *self);

    /* A process has become part of the profile, or has called exec. */
    void (*follow)(void *self, pid_t pid);

    /* Comes before any source is flushed or closed. */
    void (*prepare)(void *self);

    /* Adds what it holds, because the sinks are about to see the profile. */
    void (*flush)(void *self);

    /* The session lasts while any source has something left to watch. */
    bool (*is_live)(void *self);

    /* Adds what it still holds and lets go of the target. Sources are closed last first. */
    void (*close)(void *self);
};
