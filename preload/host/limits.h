/* The host's limits. The agent's threads count against those on processes, ulimit -u and a
 * cgroup's, and the library's memory against ulimit -v. */
#pragma once

#include <stdbool.h>

/* For a fork, spawn or new thread that has failed with EAGAIN. If the agent may be what is in the
 * way, has it finish the profile and leave, waits a moment, and returns true: try again. Leaves
 * errno alone. Async-signal-safe. */
bool limits_free_tasks(void);

/* Warns if the limit on address space is so low that our share of it matters. */
void limits_check_address_space(void);

/* Before a call that cannot be tried again. Where ulimit -u is low, finds out whether a process can
 * be started, and makes room if not. */
void limits_prepare_task(void);
