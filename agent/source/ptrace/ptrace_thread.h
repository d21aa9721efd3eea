/* The ptrace engine's dealings with one thread: when to stop it, and what its sample weighs. */
#pragma once

#include "agent/observe/stop_and_walk.h"
#include "agent/session/session.h"
#include "preload/wire/back_off.h"

/* A thread's `data`. */
struct account {
    bool is_met;
    uint64_t running_ns; /* its CPU time when last read */
    int64_t owed_ns;     /* CPU time that no sample stands for yet; a sample is due from 0 up */
    uint64_t sleeps;     /* how often it had slept when last asked, plus our stops since */
    struct back_off back_off;
};

struct sampler {
    struct session *session;
    uint64_t period_ns, slot_ns;
    unsigned short random[3];
    uint64_t stops, paused_ns, running_ns;
    uint64_t given_way; /* stops of a thread that had lost its CPU while it read the clock */
};

void sampler_start(struct sampler *sampler, struct session *session);

/* When to visit the threads next: at a random moment of the coming period, so as not to keep step
 * with anything that the target does. */
uint64_t sampler_next_tick(struct sampler *sampler);

/* Opens the thread's account, unless it has one. All the CPU time of a new thread counts. */
void sampler_meet(struct sampler *sampler, struct thread *thread, bool is_new);

/* Takes a sample if one is due. Returns true if the thread was running. */
bool sampler_visit(struct sampler *sampler, struct process *process, struct thread *thread);

/* Closes the account: what is still owed counts as lost. Suits threads.ended. */
void sampler_part(struct thread *thread, void *sampler);

/* Tells the session for how long the threads were stopped. */
void sampler_remark(const struct sampler *sampler);
