/* The perf events that signal the threads of a profiled process: see preload/wire/schedule.h. */
#pragma once

#include "agent/session/session.h"

/* Settles how threads are sampled, in `settings`. Where perf events are allowed, each thread that
 * asks is given them. Elsewhere the session is told why the timers go on alone. */
struct thread_events *thread_events_new(struct session *session, struct settings *settings);
void thread_events_free(struct thread_events *self);

/* For every sample of the library's, also one of weight 0. */
void thread_events_see(struct thread_events *self, const struct program *program,
                       const struct sample *sample);

/* Forgets threads that have ended. About once a second. */
void thread_events_sweep(struct thread_events *self);
