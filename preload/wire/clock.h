/* Time in nanoseconds. Async-signal-safe. */
#pragma once

#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)

/* What a CPU-time clock counts. */
enum clock_account {
    CLOCK_BY_TICKS, /* user and system time, in whole ticks */
    CLOCK_USER_BY_TICKS,
    CLOCK_BY_SCHEDULER, /* all of it, exactly */
};

/* The kernel's encoding, as in clock_getcpuclockid. An id of 0 stands for the caller. */
static inline clockid_t clock_of_process(pid_t pid, enum clock_account account)
{
    return (clockid_t)(~(unsigned)pid << 3 | account);
}

static inline clockid_t clock_of_thread(pid_t tid, enum clock_account account)
{
    const clockid_t per_thread = 4;
    return clock_of_process(tid, account) | per_thread;
}

static inline uint64_t clock_nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

static inline uint64_t clock_read(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return clock_nanoseconds(time);
}

static inline uint64_t clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

static inline struct timespec clock_timespec(uint64_t nanoseconds)
{
    return (struct timespec){(time_t)(nanoseconds / SECOND), (long)(nanoseconds % SECOND)};
}
