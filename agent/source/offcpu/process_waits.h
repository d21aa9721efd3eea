/* One process whose time off the CPU is being recorded: its threads, or its goroutines. */
#pragma once

#include "agent/source/offcpu/thread_waits.h"

struct process_waits;

/* A process that stays unreadable gets a warning. */
struct process_waits *process_waits_open(struct waits_shared *shared, pid_t pid);

/* False once the process has ended. */
bool process_waits_poll(struct process_waits *self);

void process_waits_flush(struct process_waits *self);

/* Adds what it still holds to the profile. */
void process_waits_close(struct process_waits *self);

pid_t process_waits_pid(const struct process_waits *self);
