/* One process of an attached recording, and the engine that samples it. */
#pragma once

#include "agent/inject/host.h"
#include "agent/os/threads.h"
#include "agent/session/session.h"
#include "agent/source/signal/feed/subscription.h"
#include "agent/source/signal/join_server.h"

enum attached_process_state {
    ATTACHED_NEW, /* or it has just called exec */
    ATTACHED_INJECTED,
    ATTACHED_SUBSCRIBED, /* another luasamp has the library there, and we read its feed */
    ATTACHED_TRACED,
    ATTACHED_WATCHED, /* no CPU samples are wanted, or none are to be had */
};

/* What the processes of one session share. */
struct attached_engines {
    struct join_server *server; /* NULL if only waits are wanted */
    struct subscription *subscriptions;
};

struct attached_process {
    struct attached_process *next;
    struct process *process;
    enum attached_process_state state;
    struct inject_host host; /* its token is set in every state but ATTACHED_NEW */
    struct threads threads;
    bool was_subscribed; /* before it became new again */
};

/* NULL, with cause and fix, if the process is not ours to read. */
struct attached_process *attached_process_open(struct session *session, pid_t pid,
                                               struct error *error);

/* Adds to the summary what has been missed. */
void attached_process_close(struct attached_process *attached, struct session *session);

/* Chooses the engine and starts it; without a server, only announces the process. On failure the
 * state is ATTACHED_WATCHED. */
bool attached_process_start(struct attached_process *attached, struct session *session,
                            struct attached_engines *engines, struct error *error);

/* False once the library has stopped sampling it for us, or for the recording that we read. */
bool attached_process_is_served(const struct attached_process *attached,
                                const struct attached_engines *engines);
