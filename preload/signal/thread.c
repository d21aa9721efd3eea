#include "preload/signal/thread.h"

#include "preload/signal/announce.h"
#include "preload/signal/process.h"
#include "preload/wire/clock.h"

#include <sys/syscall.h>
#include <unistd.h>

LIBC_THREAD_LOCAL struct thread *current_thread;

void thread_pause(struct thread *thread)
{
    static const struct itimerspec never;
    struct itimerspec left;
    int timer = atomic_load_explicit(&thread->timer, memory_order_relaxed);
    thread->is_paused = true;
    schedule_pause(&thread->schedule);
    if (timer != THREAD_NO_TIMER && syscall(SYS_timer_settime, timer, 0, &never, &left) == 0 &&
        (left.it_value.tv_sec || left.it_value.tv_nsec))
        thread->left_ns = (uint64_t)left.it_value.tv_sec * SECOND + (uint64_t)left.it_value.tv_nsec;
    if (thread == current_thread)
        announce_no_events(thread);
}

void thread_resume(struct thread *thread)
{
    if (!thread->is_paused)
        return;
    schedule_resume(&thread->schedule);
    atomic_signal_fence(memory_order_seq_cst);
    thread->is_paused = false;
    thread_postpone(thread, thread->left_ns ? thread->left_ns : process.period_ns);
}

void thread_postpone(struct thread *thread, uint64_t time_ns)
{
    struct itimerspec times = {clock_timespec(process.period_ns), clock_timespec(time_ns)};
    int timer = atomic_load_explicit(&thread->timer, memory_order_relaxed);
    if (timer != THREAD_NO_TIMER)
        syscall(SYS_timer_settime, timer, 0, &times, NULL);
}

void thread_replace_timer(struct thread *thread, int timer)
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
