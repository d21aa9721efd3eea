#include "preload/threads/timer.h"

#include "preload/signal/announce.h"
#include "preload/signal/emit.h"
#include "preload/signal/process.h"
#include "preload/signal/signals.h"
#include "preload/walk/hash.h"

#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* After injection not every sigaction call is hooked, and a SIGPROF that was reset would kill. */
int timer_signal(void)
{
    return process.attached || process.settings.signal == EVENT_SIGNAL ? EVENT_SIGNAL : SIGPROF;
}

/* A function's place in its page is the same in every run of the program. */
static uint32_t kind_of(const struct thread *thread)
{
    uint64_t function =
        thread->tid == process.pid ? CPU_MIN_PAGE : (uint64_t)thread->start % CPU_MIN_PAGE;
    uint64_t hash = hash_bytes(function, process.name, strnlen(process.name, sizeof process.name));
    return (uint32_t)(hash >> 32) % THREAD_KINDS;
}

static void start_schedule(struct thread *thread)
{
    struct schedule *schedule = &thread->schedule;
    clockid_t clock = clock_of_thread(thread->tid, CLOCK_BY_SCHEDULER);
    bool wants_event = process.settings.has_events && signals_sampling() == EVENT_SIGNAL;
    atomic_store_explicit(&schedule->wants_event, wants_event, memory_order_relaxed);
    atomic_store_explicit(&schedule->clock, clock, memory_order_relaxed);
    atomic_store_explicit(&schedule->kind, kind_of(thread), memory_order_relaxed);
    atomic_store_explicit(&schedule->paused_ns, 0, memory_order_relaxed);
    atomic_store_explicit(&schedule->armed_ns, clock_read(clock) | 1, memory_order_release);
}

/* A timer takes a place among its user's queued signals. Half of them are left to the host. */
static bool has_room(struct region *region)
{
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    syscall(SYS_prlimit64, 0, RLIMIT_SIGPENDING, NULL, &limit);
    int32_t own = atomic_load_explicit(&process.timers, memory_order_relaxed);
    int32_t all = atomic_load_explicit(&region->schedule.queued_signals, memory_order_relaxed);
    int32_t taken = own > all ? own : all;
    return taken < 0 || (rlim_t)taken < limit.rlim_cur / 2;
}

/* It fires at the first tick that meets the thread, and the handler sets it from there on. */
static bool create(struct thread *thread)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = signals_sampling(),
                             .sigev_value.sival_ptr = signals_mark()};
    libc_direct_event(&event, thread->tid);
    int timer;
    if (syscall(SYS_timer_create, clock_of_thread(thread->tid, CLOCK_BY_SCHEDULER), &event,
                &timer) != 0)
        return false;
    struct itimerspec times = {clock_timespec(process.period_ns), clock_timespec(1)};
    syscall(SYS_timer_settime, timer, 0, &times, NULL);
    thread_replace_timer(thread, timer);
    return true;
}

void timer_arm(struct thread *thread)
{
    struct region *region = process_region();
    if (!process.settings.frequency || !region)
        return;
    start_schedule(thread);
    announce_thread(thread);
    if (has_room(region) && create(thread))
        return;
    thread_disarm(thread);
    emit_warning("some threads have no timer, so as to leave the program half of its limit on "
                 "queued signals, and part of their time is not sampled; raise `ulimit -i`");
}

void timer_forget(struct thread *thread)
{
    atomic_store_explicit(&thread->timer, THREAD_NO_TIMER, memory_order_relaxed);
    atomic_store_explicit(&process.timers, 0, memory_order_relaxed);
}
