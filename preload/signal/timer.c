#include "preload/signal/timer.h"

#include "preload/signal/emit.h"
#include "preload/signal/process.h"
#include "preload/signal/signals.h"
#include "preload/walk/hash.h"

#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EVENTS_PATIENCE (500 * MILLISECOND)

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

/* Deletes the thread's timer, if it has one, and gives it this. */
static void replace(struct thread *thread, int timer)
{
    struct region *region = process_region();
    int old = atomic_exchange_explicit(&thread->timer, timer, memory_order_relaxed);
    int32_t change = (timer != THREAD_NO_TIMER) - (old != THREAD_NO_TIMER);
    if (old != THREAD_NO_TIMER)
        syscall(SYS_timer_delete, old);
    atomic_fetch_add_explicit(&process.timers, change, memory_order_relaxed);
    if (region && change)
        atomic_fetch_add_explicit(&region->schedule.queued_signals, change, memory_order_relaxed);
}

/* It fires at the first tick that meets the thread, and the handler sets it from there on. */
static bool create(struct thread *thread)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = signals_sampling(),
                             .sigev_value.sival_ptr = &process};
    libc_direct_event(&event, thread->tid);
    int timer;
    if (syscall(SYS_timer_create, clock_of_thread(thread->tid, CLOCK_BY_SCHEDULER), &event,
                &timer) != 0)
        return false;
    struct itimerspec times = {clock_timespec(process.period_ns), clock_timespec(1)};
    syscall(SYS_timer_settime, timer, 0, &times, NULL);
    replace(thread, timer);
    return true;
}

/* Tells the agent whether the thread wants perf events: see preload/wire/schedule.h. */
static bool announce(const struct thread *thread, bool wants_event)
{
    struct sample sample = {
        .record = {.size = sizeof sample, .type = RECORD_SAMPLE},
        .time_ns = clock_now(),
        .tid = (uint32_t)atomic_load_explicit(&thread->tid, memory_order_relaxed),
        .flags = wants_event ? SAMPLE_WANTS_EVENT : 0,
    };
    return emit_record(&sample.record);
}

void timer_arm(struct thread *thread)
{
    struct region *region = process_region();
    if (!process.settings.frequency || !region)
        return;
    start_schedule(thread);
    /* A paused thread has the signal blocked. It asks with its first sample instead. */
    bool wants_event = atomic_load_explicit(&thread->schedule.wants_event, memory_order_relaxed) &&
                       !thread->is_paused;
    if (announce(thread, wants_event) && wants_event &&
        atomic_exchange_explicit(&region->schedule.is_listening, false, memory_order_relaxed))
        process_wake_agent(region);
    if (has_room(region) && create(thread))
        return;
    timer_disarm(thread);
    emit_warning("some threads have no timer, so as to leave the program half of its limit on "
                 "queued signals, and part of their time is not sampled; raise `ulimit -i`");
}

void timer_disarm(struct thread *thread)
{
    replace(thread, THREAD_NO_TIMER);
}

/* Events cannot be paused from here, so the thread gives them up for good, and waits briefly until
 * they are gone. */
static void give_up_events(struct thread *thread)
{
    struct region *region = process_region();
    if (atomic_exchange_explicit(&thread->schedule.wants_event, false, memory_order_relaxed) &&
        region && !process.is_confined && announce(thread, false))
        process_ask_agent(region, &region->schedule.asked, &region->schedule.answered,
                          EVENTS_PATIENCE);
}

void timer_pause(struct thread *thread)
{
    static const struct itimerspec never;
    struct itimerspec left;
    int timer = atomic_load_explicit(&thread->timer, memory_order_relaxed);
    thread->is_paused = true;
    schedule_pause(&thread->schedule);
    if (timer != THREAD_NO_TIMER && syscall(SYS_timer_settime, timer, 0, &never, &left) == 0 &&
        clock_nanoseconds(left.it_value))
        thread->left_ns = clock_nanoseconds(left.it_value);
    if (thread == current_thread)
        give_up_events(thread);
}

void timer_resume(struct thread *thread)
{
    if (!thread->is_paused)
        return;
    schedule_resume(&thread->schedule);
    atomic_signal_fence(memory_order_seq_cst);
    thread->is_paused = false;
    timer_postpone(thread, thread->left_ns ? thread->left_ns : process.period_ns);
}

void timer_postpone(struct thread *thread, uint64_t time_ns)
{
    struct itimerspec times = {clock_timespec(process.period_ns), clock_timespec(time_ns)};
    int timer = atomic_load_explicit(&thread->timer, memory_order_relaxed);
    if (timer != THREAD_NO_TIMER)
        syscall(SYS_timer_settime, timer, 0, &times, NULL);
}

void timer_forget(struct thread *thread)
{
    atomic_store_explicit(&thread->timer, THREAD_NO_TIMER, memory_order_relaxed);
    atomic_store_explicit(&process.timers, 0, memory_order_relaxed);
}
