/* What this machine allows a profiler, found by trying. */
#pragma once

#include "collapse/base/error.h"

/* Whether we may attach to running processes of our own user; if not, the cause and its fix. */
bool machine_allows_attach(struct error *error);

/* The highest rate, in Hz, that a CPU-time timer and a perf event really reach; 0 if there is none.
 * Each takes a fifth of a second of CPU time, and leaves a handler for SIGURG. */
unsigned machine_timer_rate(void);
unsigned machine_event_rate(void);

/* Whether a CPU-time timer's signal waits until the thread leaves the kernel; if not, what follows.
 */
bool machine_spares_system_calls(struct error *error);
