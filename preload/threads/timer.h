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

/* In a forked child, which inherits no timer. */
void timer_forget(struct thread *thread);
