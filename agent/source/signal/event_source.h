/* The perf events that signal the threads of a profiled process: see preload/wire/schedule.h. */
#pragma once

#include "agent/session/session.h"

/* Settles how threads are sampled, in `settings`. Where perf events are allowed, it adds the source
 * that gives them to each thread that asks. Elsewhere it says why the timers go on alone. */
void event_source_add(struct session *session, struct settings *settings);

/* Such an event on the calling thread, disabled, for a trial. -1 with errno set if it is refused.
 */
int event_source_trial_event(uint64_t period_ns);
