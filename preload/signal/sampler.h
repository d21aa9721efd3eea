/* Taking one sample of the calling thread, whatever the occasion. */
#pragma once

#include "preload/signal/thread.h"

struct occasion {
    struct thread *thread; /* the calling one, and not `busy` */
    uint64_t time_ns, weight;
    enum sample_kind kind;
    uint8_t flags; /* of the sample, beside those of the walk */

    /* Called on the library's stack. Gives the registers that the walk starts from, and returns
     * whether a fault on this thread would reach the guard. */
    bool (*begin)(struct occasion *occasion, struct registers *registers);
};

/* Walks the stack and sends the sample, or counts it as lost. Uses next to none of the caller's
 * stack. */
void sampler_take(struct occasion *occasion);

/* Outside the handler: whether reads on this thread can use the guard. Costs two system calls. */
bool sampler_can_guard(void);

/* Readies the thread's walk for a new round of reads, with the runtimes that are loaded now. */
struct walk *sampler_prepare(struct thread *thread, bool guarded);
