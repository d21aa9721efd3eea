/* Loading a library into a process through a thread that is stopped at a safe point. */
#pragma once

#include "agent/inject/host.h"
#include "agent/inject/remote_call.h"

/* `path` is ours. A process that does not see the same file there is given a copy in memory. */
bool load_library(const struct inject_host *host, struct remote_thread *thread, const char *path,
                  struct module *loaded, struct error *reason);
