/* The session's part in keeping a door: it ends the session when a program needs the agent's place
 * among its processes, and does the work of a door that has no threads. */
#pragma once

#include "agent/session/session.h"
#include "agent/source/signal/join_server.h"

/* After the source that owns the door. `stays` says that this process outlives its session. */
void porter_add(struct session *session, struct join_server *server, bool stays);
