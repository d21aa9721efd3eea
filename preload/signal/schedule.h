/* When a thread's samples fall due, and what each weighs. See also preload/wire/schedule.h.
 *
 * The timer divides the thread's CPU time into periods, and is set to a random moment of each. Its
 * signal comes at the next tick. Without perf events, each is a sample.
 *
 * Events fire once a period on average, but only in user code, and may come and go. While they
 * come, each of their signals weighs one period. The timer's then share out the rest, the time in
 * the kernel, and only if they found the thread there.
 *
 * Reading the thread's clock and setting the timer each cost as much as a walk. So while events
 * come, a signal that finds the thread in user code is only counted, and a later one settles the
 * account. The timer then keeps its moment for some periods, unless it has met the kernel lately.
 */
#pragma once

#include "preload/wire/schedule.h"

#include <stdint.h>

struct thread;

struct schedule {
    /* Whoever arms the thread sets these, and then `armed_ns` with release. */
    _Atomic bool wants_event;
    _Atomic clockid_t clock;
    _Atomic uint32_t kind;      /* which of the backlogs of short-lived threads is its own */
    _Atomic uint64_t armed_ns;  /* on `clock`, never 0; the handler takes it with acquire */
    _Atomic uint64_t paused_ns; /* likewise, when the timer was stopped; else 0 */

    /* The thread's own, shared only with its handler. Times are on `clock`. */
    bool is_at_tick; /* the last signal was the timer's */
    bool has_ticked;
    uint32_t silence;  /* ticks in user code that may still pass before the events count as gone */
    uint32_t wariness; /* signals of the timer that are still to set it anew, each of them */
    uint32_t events, ticks; /* that were only counted */
    uint32_t credit;        /* what the last reading left for those events */
    uint64_t counted_ns;    /* the end of the last period for which the timer has fired */
    uint64_t seen_ns;       /* the time of the last signal that read the clock */
    uint64_t system_ns;     /* the kernel's account of its own time, at the last tick */
    uint64_t event_ns;      /* the same for events */
    uint64_t place;         /* a hash of the registers at that event */
    uint64_t dice;
    struct backlog kernel;
};

/* Whether a sampling signal comes from the agent's event. */
bool schedule_is_event(const siginfo_t *info);

/* For a signal of an event or of the timer, on its thread. The first makes no system call, and is
 * false if the second is needed. If it is true, an event weighs 1 and the timer's signal 0, with
 * which no sample is due. */
bool schedule_count(struct schedule *schedule, const siginfo_t *info, const ucontext_t *context);
uint64_t schedule_weigh(struct thread *thread, const siginfo_t *info, const ucontext_t *context);

/* The time between these two is nobody's. The second is for the thread itself. */
void schedule_pause(struct schedule *schedule);
void schedule_resume(struct schedule *schedule);

/* On a thread that is ending: leaves its last moments to others of its kind. */
void schedule_finish(struct schedule *schedule);
