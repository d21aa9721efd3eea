/* Telling the agent which threads want perf events: see preload/wire/schedule.h. Async-signal-safe.
 */
#pragma once

#include "preload/signal/thread.h"

/* For any thread that has just been armed. */
void announce_thread(const struct thread *thread);

/* For the calling thread, whose host wants to block the sampling signal in earnest. Events cannot
 * be paused from here, so it gives them up for good, and waits briefly until they are gone. */
void announce_no_events(struct thread *thread);
