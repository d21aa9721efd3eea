/* The time that a Go program's goroutines spend off the CPU. Each census stands until the next. */
#pragma once

#include "agent/runtime/go/goroutines.h"
#include "agent/source/offcpu/thread_waits.h"

/* Zeroed at first. */
struct goroutine_waits {
    struct goroutines goroutines;
    struct table *stacks; /* from a sample to its count in each state; NULL before a census */
    uint64_t cpu_ns;      /* the process's CPU time before the census */
    uint64_t paid_ns, rests_until_ns, polls;
};

/* False if the process is not one whose goroutines can be read. `cpu_ns` is its CPU time, or 0. */
bool goroutine_waits_poll(struct goroutine_waits *waits, struct waits_shared *shared,
                          struct process *process, uint64_t cpu_ns);

void goroutine_waits_flush(struct goroutine_waits *waits, struct waits_shared *shared,
                           struct process *process);

/* Flushes, and zeroes `waits`. */
void goroutine_waits_close(struct goroutine_waits *waits, struct waits_shared *shared,
                           struct process *process);
