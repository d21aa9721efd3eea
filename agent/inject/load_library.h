/* Loading a library into a process through a thread that is borrowed at a safe point. */
#pragma once

#include "agent/inject/host.h"
#include "agent/inject/remote_call.h"

/* Has the thread's errno put back at the end. */
bool inject_keep_errno(const struct inject_host *host, struct remote_thread *thread);

/* `path` is ours. A process that does not see the same file there is given a copy in memory. */
bool inject_load(const struct inject_host *host, struct remote_thread *thread, const char *path,
                 struct module *loaded, struct error *reason);

/* For a process that has no libunwind, as in most containers: loads ours, and what that needs. */
void inject_lend_unwinder(const struct inject_host *host, struct remote_thread *thread);
