/* One look at the coroutines of a process. */
#pragma once

#include "agent/source/await/coroutine_waits.h"

/* Credits the stacks that it finds with so much time, and takes about the allowance for that. The
 * roster is up to date, and not empty. */
void poll_roster(struct coroutine_waits *waits, uint64_t span_ns, uint64_t allowance_ns);
