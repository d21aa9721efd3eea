/* The agent's threads count against the host's limits on processes: ulimit -u, and a cgroup's. */
#pragma once

#include <stdbool.h>

/* For a fork, spawn or new thread that has failed with EAGAIN. If the agent may be what is in the
 * way, has it finish the profile and leave, waits a moment, and returns true: try again. Leaves
 * errno alone. Async-signal-safe. */
bool room_make(void);
