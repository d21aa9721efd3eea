/* Profiling processes that are already running: the choice of engine for each. */
#pragma once

#include "agent/session/session.h"

/* Adds the engines for the session's process and its children, and announces each process with
 * session_follow. Fails, with the cause and its fix, if that process is out of reach. */
bool attach_start(struct session *session, struct error *error);
