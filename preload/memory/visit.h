/* Work in the middle of a host's call, under the conditions that the signal handler has. */
#pragma once

#include "preload/signal/thread.h"

/* The thread's walk is ready for reads, and starts in the library's own frames. */
typedef void visit_function(struct thread *thread, void *context);

/* Calls the function on the library's stack, with signals blocked, and keeps errno. False, without
 * a call, if the thread is not one of ours, is at such work already, or may make no system call. */
bool visit(visit_function *function, void *context);

/* Optional. Makes the calling thread one of ours. */
extern bool (*visit_adopt)(void);

/* Walks the stack, and returns the first native frame that is not the library's. */
uint32_t visit_walk(struct walk *walk);
