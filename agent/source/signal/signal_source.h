/* The source that takes samples from libluasamp.so, in every process that has joined. */
#pragma once

#include "agent/session/session.h"
#include "agent/source/signal/join_server.h"

struct signal_source_request {
    pid_t root;      /* as in struct join_server_request; 0 for none */
    bool root_waits; /* we are its sidecar: the source is also live while the root is */
    /* How long it stays live with nobody inside: a program leaves at exec, and joins again. */
    uint64_t linger_ns;
};

/* The server lasts until the session closes the source. Each program that joins, and each fork, is
 * given to session_follow. NULL on failure. */
struct join_server *signal_source_add(struct session *session,
                                      const struct signal_source_request *request,
                                      struct error *error);
