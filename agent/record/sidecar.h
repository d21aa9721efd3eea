/* Profiling the process tree of a preloaded library, which waits at SIDECAR_SOCKET. */
#pragma once

#include "agent/session/session.h"

#include <sys/socket.h>

/* Lets go of the host's stdin and stdout, before anything of ours can land there. */
void sidecar_prepare(void);

/* Adds the engine, lets go of the host's stderr too, and lets the host go on. */
bool sidecar_start(struct session *session, const struct ucred *host, struct error *error);

/* Says why there will be no profile, and lets the host go on. */
void sidecar_decline(void (*say)(const char *text), const struct error *cause);
