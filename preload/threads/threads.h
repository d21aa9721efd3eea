/* The threads that are sampled, and their timers. No function here takes a lock. */
#pragma once

#include "preload/signal/thread.h"

/* Every block, in use or not. The list only ever grows, at the front. */
extern struct thread *_Atomic threads_blocks;

/* New threads are adopted until this is set. Other libraries' constructors may start threads before
 * ours has decided. */
extern _Atomic bool threads_declined;

/* A block for a thread about to start, or NULL. Hand it to threads_adopt or threads_release. */
struct thread *threads_reserve(void);
void threads_release(struct thread *thread);

/* On the thread itself: gives it the block and an alternate stack, and a timer if sampling is on.
 * The block is released when the thread ends. */
void threads_adopt(struct thread *thread);

/* Both steps, for a thread that is running already; does nothing twice. The caller sees to the
 * thread's mask, with masks_settle. */
bool threads_adopt_current(void);

/* Whether adopting a thread calls malloc. If not, it is async-signal-safe. */
bool threads_adoption_allocates(void);

/* For a hook, which is a safe point: an injector leaves alone a thread that is nearly always
 * asleep. Keeps errno, and gives NULL if the thread stays without a block. */
struct thread *threads_adopt_late(bool may_allocate);

static inline struct thread *threads_current_or_adopt(bool may_allocate)
{
    return current_thread ? current_thread : threads_adopt_late(may_allocate);
}

bool threads_is_live(const struct thread *thread);

/* Gives every adopted thread a new timer, or takes it away. */
void threads_arm_all(void);
void threads_disarm_all(void);

/* In a forked child: forgets the other threads, and the parent's timers. */
void threads_after_fork(void);

/* sigaltstack, as the host sees it. Ours is in place whenever the host has no usable one. */
int threads_exchange_stack(struct thread *thread, const stack_t *stack, stack_t *old);
