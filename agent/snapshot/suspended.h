/* The stack of one suspended coroutine, read while its process runs. */
#pragma once

#include "agent/runtime/skynet/services.h"
#include "preload/walk/walker.h"

/* Fills in the frames, flags and labels of a sample in a union sample_buffer, and zeroes the rest.
 * Unless the process `is_still`, the stack is read until two readings agree. If they never do, or
 * the coroutine has woken, the answer is COROUTINE_OTHER. `skynet` has been through skynet_find. */
enum coroutine_state suspended_read(struct process *process, const struct skynet *skynet,
                                    const struct runtime *runtime, uint64_t state, bool is_still,
                                    struct sample *sample);
