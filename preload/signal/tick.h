/* What a signal of a thread's timer or perf events brings about. */
#pragma once

#include "preload/signal/thread.h"

/* From the handler, with all signals but faults blocked. Takes a sample if one is due. */
void tick_handle(struct thread *thread, const siginfo_t *info, ucontext_t *context);
