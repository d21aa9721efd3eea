/* The steps of taking a sample of the calling thread, whatever the occasion. */
#pragma once

#include "preload/signal/thread.h"

/* Calls the function on the library's stack, and so uses next to none of the caller's. */
void sampler_call(struct thread *thread, void (*function)(void *argument), void *argument);

/* Begins a sample with all that does not come from the walk, but for its weight. */
void sampler_describe(struct thread *thread, struct sample *sample, enum sample_kind kind,
                      uint64_t time_ns);

/* False if it had to be counted as lost. */
bool sampler_send(struct sample *sample);

/* For each result of walk_sample. It may leave out the frames that the one before had too. */
void sampler_send_changes(struct thread *thread, struct sample *sample);

/* For one that the recording itself has no use for. */
void sampler_send_to_subscribers(struct sample *sample);

/* Outside the handler: whether reads on this thread can use the guard. Costs two system calls. */
bool sampler_can_guard(void);

/* Readies the thread's walk for a new round of reads, with the runtimes that are loaded now. */
struct walk *sampler_prepare(struct thread *thread, bool guarded);
