/* Taking one sample of the calling thread. */
#pragma once

#include "preload/signal/thread.h"

/* For a signal of the thread's timer or events, from its handler, with all signals but faults
 * blocked. Takes a sample if one is due. */
void sampler_on_signal(struct thread *thread, const siginfo_t *info, ucontext_t *context);

/* Outside the handler: whether reads on this thread can use the guard. Costs two system calls. */
bool sampler_can_guard(void);

/* Readies the thread's walk for a new round of reads, with the runtimes that are loaded now. */
struct walk *sampler_prepare(struct thread *thread, bool guarded);
