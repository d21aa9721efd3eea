/* What the library keeps for one thread: a block from mmap, recycled but never unmapped. */
#pragma once

#include "preload/libc/libc.h"
#include "preload/signal/calls.h"
#include "preload/signal/entries.h"
#include "preload/signal/reader.h"
#include "preload/signal/schedule.h"
#include "preload/signal/thread_name.h"
#include "preload/walk/walk.h"
#include "preload/wire/back_off.h"
#include "preload/wire/ring.h"

#include <stdatomic.h>
#include <sys/types.h>

enum {
    THREAD_STACK_SIZE = 256 * 1024, /* a host's own SA_ONSTACK handlers may run on it too */
    THREAD_NO_TIMER = -1,
};

struct thread {
    /* First, so that a usual sample fills one page. */
    _Alignas(struct sample) uint8_t sample[sizeof(union sample_buffer)];

    /* Any thread reads these. */
    struct thread *next;
    _Atomic int state; /* see preload/threads/threads.c */
    _Atomic pid_t tid;
    _Atomic int timer; /* whoever swaps an id out deletes that timer */

    /* The thread's own, shared only with its signal handler. */
    volatile bool busy;          /* `walk` is in use; take no sample */
    volatile bool blocks_signal; /* the host believes that it has blocked the sampling signal */
    uint64_t pretended_with;     /* the signals that it really blocked along with that one */
    volatile bool is_paused;     /* it really has, and the timer stands still */
    uint64_t left_ns;            /* the time that the timer had left */
    stack_t refused_stack;       /* the host's alternate stack, if too small for a signal frame */
    void *start, *argument;      /* the host's thread function */
    bool unblocks_after_fork;
    uint64_t carried; /* the weight of signals that were skipped */
    struct back_off back_off;
    struct schedule schedule;
    struct entries entries;
    struct thread_name name;
    struct ring_sequel sequel;

    struct memory memory;
    struct runtime runtimes[WALK_MAX_RUNTIMES];
    struct walk walk;
    struct calls calls;
    _Alignas(struct sample) uint8_t allocation[sizeof(union sample_buffer)];
};

/* NULL in a thread that the library has not adopted. */
extern LIBC_THREAD_LOCAL struct thread *current_thread;

/* The sample of a tick, or of a piece of work. */
static inline struct sample *thread_sample(struct thread *thread)
{
    return (struct sample *)thread->sample;
}

/* A sample that waits for the allocator's answer, while ticks use the other buffer. */
static inline struct sample *thread_allocation(struct thread *thread)
{
    return (struct sample *)thread->allocation;
}

/* The thread's alternate stack lies just below its block. */
static inline void *thread_stack(struct thread *thread)
{
    return (char *)thread - THREAD_STACK_SIZE;
}

/* Whether `blocks_signal` still holds, given the real mask: siglongjmp and the end of a handler
 * restore an older one where no hook sees it. */
static inline bool thread_pretends(const struct thread *thread, uint64_t mask)
{
    return thread->blocks_signal && !(thread->pretended_with & ~mask);
}
