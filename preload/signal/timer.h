/* A thread's CPU-time timer, which sends that thread the sampling signal. Async-signal-safe.
 *
 * Such a timer runs only while the thread does, so it never cuts a sleep short, and exec deletes
 * it. */
#pragma once

#include "preload/signal/thread.h"

/* The signal that this profile should sample on. */
int timer_signal(void);

/* Replaces any timer that the thread has, and tells the agent of the thread. Any thread may call it
 * for any other. */
void timer_arm(struct thread *thread);
void timer_disarm(struct thread *thread);

/* Stops the thread's timer, present or future, and lets it go on. */
void timer_pause(struct thread *thread);
void timer_resume(struct thread *thread);

/* Sets it to fire after so much more CPU time. */
void timer_postpone(struct thread *thread, uint64_t time_ns);

/* In a forked child, which inherits no timer. */
void timer_forget(struct thread *thread);
