/* How the library and the agent share the pacing of samples.
 *
 * Each thread has a CPU-time timer, which the kernel looks at only on its tick. That bounds the
 * rate, and a program that a clock paces can keep step with it. So where it may, the agent gives
 * each thread perf events too, which signal it at any moment. The target holds nothing for them and
 * makes no new kind of system call.
 *
 * A thread that starts sends a sample of weight 0, which only announces it. That and its later
 * samples have SAMPLE_WANTS_EVENT if events may signal it. One of weight 0 without that flag
 * takes its events away. */
#pragma once

#include "preload/wire/clock.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

/* No signal takes longer to deliver and handle, as a rule. */
#define SIGNAL_DELIVERY (100 * MICROSECOND)

enum {
    /* Ignored by default: unlike a timer's, an event's pending signal survives exec. */
    EVENT_SIGNAL = SIGURG,
    /* The agent's descriptor, which comes in si_fd and tells its signals from the host's own. */
    EVENT_DESCRIPTOR = 1009,
    THREAD_KINDS = 64,
};

/* CPU time whose amount is known, but whose place only ticks can tell: see
 * preload/signal/backlog.h. Relaxed: a race misplaces a period or two. */
struct backlog {
    _Atomic int64_t owed_ns;  /* used, less the weight given out */
    _Atomic int64_t extra_ns; /* the weight given out, less what the ticks stood for */
    _Atomic uint32_t claims;
};

/* In the region. Relaxed unless it says otherwise. None of it is trusted for more than a weight. */
struct shared_schedule {
    /* The agent sets it. The next thread to announce itself clears it, and wakes the agent. */
    _Atomic uint32_t is_listening;
    /* A thread adds to the first after a record, and waits on the second, a futex, until the agent
     * has acted on that. These two are sequentially consistent. */
    _Atomic uint32_t asked, answered;
    /* Places taken under `ulimit -i`. The library counts its timers, and the agent resets this to
     * the kernel's figure. */
    _Atomic int32_t queued_signals;
    _Atomic uint64_t unplaced_kernel_ns; /* time in the kernel that no tick met */
    _Atomic uint64_t collided_ns;        /* that of events which fell due during another signal */
    _Atomic uint64_t silent_ns;          /* time in long stretches that no signal broke */
    /* Of the starts and ends of threads, by their program and function. */
    struct backlog short_lived[THREAD_KINDS];
};

/* Of a thread's two events, the second gives this part of the rate, on average. An event that falls
 * due while another signal is being delivered is lost, so at high rates the part is small. */
static inline double mean_part_of_second(double rate)
{
    return rate < 800 ? 0.3 : 240 / rate;
}

static inline uint64_t rate_tick_ns(void)
{
    struct timespec tick = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    return tick.tv_nsec > 0 ? (uint64_t)tick.tv_nsec : MILLISECOND;
}

static inline uint32_t rate_of_tick(void)
{
    return (uint32_t)(SECOND / rate_tick_ns());
}
