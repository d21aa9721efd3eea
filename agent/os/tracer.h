/* Threads are stopped only by a short-lived helper process, in a process group of its own. So a
 * signal that stops or kills luasamp never catches one in our hands, and one that never stopped for
 * us is let go when the helper ends. */
#pragma once

#include <stdbool.h>

/* Runs `work` in a helper that shares our memory and descriptors, with every signal blocked, and
 * waits for it. False if it could not be started, or did not run to its end. */
bool tracer_run(void (*work)(void *context), void *context);
