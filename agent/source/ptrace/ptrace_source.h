/* Sampling CPU time from outside: running threads are stopped for a moment with ptrace. */
#pragma once

#include "agent/session/session.h"

/* Adds a source that samples each process given to session_follow, and the children that the
 * options ask for, which it finds by itself and gives to session_follow in turn. A process that it
 * may not trace gets a warning, so check the first with access_may_trace. In offcpu mode it only
 * finds the children. */
void ptrace_source_add(struct session *session);

/* Adds a source that ignores session_follow and samples only this process, without its children:
 * for one that cannot be injected into, among others that can. */
void ptrace_source_add_one(struct session *session, pid_t pid);
