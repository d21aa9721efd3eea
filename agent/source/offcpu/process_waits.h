/* One process whose time off the CPU is being recorded: its threads, or its goroutines. */
#pragma once

#include "agent/source/offcpu/goroutine_waits.h"

struct process_waits {
    struct waits_shared *shared;
    struct process *process;
    struct threads threads;
    struct goroutine_waits waits;
    unsigned failures;
    uint64_t cpu_ns;      /* the process's, at the last poll */
    unsigned still_polls; /* in a row that found it unchanged */
};

/* `self` is zeroed. A process that stays unreadable gets a warning. */
void process_waits_open(struct process_waits *self, struct waits_shared *shared, pid_t pid);

/* False once the process has ended. */
bool process_waits_poll(struct process_waits *self);

void process_waits_flush(struct process_waits *self);

/* Adds what it still holds to the profile. */
void process_waits_close(void *state);
