/* Profiling processes that are already running: the choice of engine for each. */
#pragma once

#include "agent/session/session.h"

/* Adds the sources that the session's options call for, for options->pid and its children, and
 * announces each process with session_follow. Sources that only follow, such as the off-CPU one,
 * must have been added before. Fails, with the cause and its fix, if that process is out of reach.
 */
bool attach_start(struct session *session, struct error *error);
