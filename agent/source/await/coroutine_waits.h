/* Polls the suspended coroutines of one process, and credits each stack with its time. */
#pragma once

#include "agent/session/session.h"
#include "agent/source/await/roster.h"
#include "preload/wire/clock.h"

#define AWAIT_ALLOWANCE (120 * MICROSECOND) /* for one poll of all processes */

enum {
    AWAIT_FEW = 32 /* coroutines, which a poll always peeks at */
};

/* What all processes add up, for the summary. */
struct await_totals {
    uint64_t idle_ns;           /* of coroutines in pools */
    uint64_t moving_ns;         /* of those that woke while they were read */
    uint64_t missed, missed_ns; /* as in struct roster */
    uint64_t sightings;         /* that have not been flushed */
    bool has_lua;
    bool has_many; /* in this poll, some roster had more than a few */
};

/* The sum of a stack's sightings, and of their squares. */
struct await_owed {
    double ns, squares;
};

struct coroutine_waits {
    struct session *session;
    struct await_totals *totals;
    pid_t pid;

    /* Private. */
    struct process *process;
    struct roster roster;
    struct table *stacks;     /* struct sample -> struct await_owed; or NULL */
    struct table *idle_sites; /* or NULL */
    uint32_t idle_round;      /* the search after which those were met */
    uint64_t polled_ns, paid_ns;
    uint64_t peek_ns, look_ns; /* what one has cost lately */
    uint64_t maps_due_ns, opened_ns;
    double hit_rate; /* the part of peeks that has lately found a wait */
    unsigned failures;
};

void coroutine_waits_open(struct coroutine_waits *waits, struct session *session,
                          struct await_totals *totals, pid_t pid);

/* So many processes share the allowance of each period. False if this one has ended. */
bool coroutine_waits_poll(struct coroutine_waits *waits, size_t sharers, uint64_t period_ns);

/* The process has loaded the library, or called exec. */
void coroutine_waits_renew(struct coroutine_waits *waits);

void coroutine_waits_flush(struct coroutine_waits *waits);
void coroutine_waits_close(void *waits);
