/* Rates above the kernel's tick, which is as often as a CPU-time timer can fire.
 *
 * The library then marks its samples with SAMPLE_WANTS_EVENT, and the agent answers with a perf
 * event that signals the thread. The target holds nothing and makes no new kind of system call. */
#pragma once

#include "preload/wire/clock.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

enum {
    /* Ignored by default: unlike a timer's, an event's pending signal survives exec. */
    RATE_SIGNAL = SIGURG,
    /* The agent's descriptor, which comes in si_fd and tells its signals from the host's own. */
    RATE_DESCRIPTOR = 1009,
};

struct rate_shared {
    _Atomic uint32_t timers;
};

static inline uint32_t rate_of_tick(void)
{
    struct timespec tick = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    return tick.tv_nsec > 0 ? (uint32_t)(SECOND / (uint64_t)tick.tv_nsec) : UINT32_MAX;
}

static inline bool rate_needs_events(uint32_t frequency)
{
    return frequency > rate_of_tick();
}
