/* Starting a profile inside a running process: the agent's half of preload/wire/attach.h. */
#pragma once

#include "agent/inject/host.h"
#include "agent/os/threads.h"

struct injection {
    const char *library; /* our path to libluasamp.so */
    /* Sends the greeting to a socket, at once: a thread is waiting. */
    void (*greet)(void *context, int socket, pid_t pid);
    void *context;

    /* Results. */
    uint64_t pause_ns; /* for how long the thread was held */
    bool is_taken;     /* the failure is that another luasamp has the process */
};

/* Loads the library if need be, and has it sample the thread that was stopped for that, the
 * threads that it knows from an earlier profile, and those that start from now on. For the rest see
 * adopt.h. `reason` completes "cannot inject into process N: ". */
bool inject_start(struct inject_host *host, struct threads *threads, struct injection *injection,
                  struct error *reason);
