/* What a timed resume means for its coroutine's piece of work: see preload/wire/call.h. The walk is
 * ready for reads, and the thread is marked busy. */
#pragma once

#include "preload/walk/walker.h"
#include "preload/wire/call.h"

enum {
    WORK_SLOWEST = 8
};

/* A thread's. */
struct work_budget {
    uint64_t due_ns;                /* of the next stack that it can afford */
    uint64_t slowest[WORK_SLOWEST]; /* pieces that have ended in it, in no order */
};

struct thread;

/* Before the resume. May send the stack at which the coroutine has waited. */
void work_begin(struct thread *thread, const struct runtime *runtime, int arguments,
                struct call *call);

/* After it. `state` is what a look at the coroutine has just given. */
void work_end(struct thread *thread, enum coroutine_state state, uint64_t now_ns,
              struct call *call);
