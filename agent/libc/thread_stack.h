/* The stack that the C library has given a thread of another process. */
#pragma once

#include "agent/arch/cpu.h"
#include "agent/os/maps.h"

/* Its lowest address, which may be a guard's. 0 unless the thread is running on it. `mapping` is
 * the one that holds the stack pointer. */
uint64_t thread_stack_start(struct memory *memory, const struct mapping *mapping,
                            const struct cpu_state *thread);
