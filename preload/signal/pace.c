#include "preload/signal/pace.h"

#include "preload/signal/backlog.h"
#include "preload/signal/interrupted_x86_64.h"
#include "preload/signal/process.h"
#include "preload/signal/thread.h"

/* No signal takes longer to deliver and handle, as a rule. Later, equal registers are a loop's. */
#define DELIVERY (100 * MICROSECOND)

enum {
    /* The calling thread's clocks, in the kernel's encoding. They advance by whole ticks. */
    CLOCK_USER_AND_SYSTEM = -4,
    CLOCK_USER = -3,

    LONGEST_SILENCE = 12,
    LONGEST_GAP =
        8, /* in ticks or periods: what chance may put between two of the timer's signals */
};

bool pace_is_event(const siginfo_t *info)
{
    return info->si_signo == RATE_SIGNAL && info->si_fd == RATE_DESCRIPTOR &&
           (info->si_code == POLL_IN || info->si_code == POLL_HUP);
}

static uint64_t roll(struct pace *pace)
{
    pace->dice = hash_word(pace->dice, pace->seen_ns);
    return pace->dice >> 16;
}

static uint64_t used(const struct pace *pace)
{
    return clock_read(atomic_load_explicit(&pace->clock, memory_order_relaxed));
}

static void start_if_armed(struct pace *pace)
{
    if (!atomic_load_explicit(&pace->armed_ns, memory_order_relaxed))
        return;
    pace->counted_ns = atomic_exchange_explicit(&pace->armed_ns, 0, memory_order_acquire);
    pace->seen_ns = pace->counted_ns;
    pace->dice = clock_now();
    pace->has_ticked = false;
    pace->silence = 0;
    pace->kernel = (struct backlog){0};
}

static struct backlog *short_lived(const struct pace *pace, struct region *region)
{
    return &region->pacing.short_lived[atomic_load_explicit(&pace->kind, memory_order_relaxed)];
}

static void write_off(struct region *region, uint64_t time_ns)
{
    if (time_ns)
        atomic_fetch_add_explicit(&region->pacing.unplaced_kernel_ns, time_ns,
                                  memory_order_relaxed);
}

static uint64_t weigh_event(struct pace *pace, const ucontext_t *context)
{
    /* Until now the timer has spoken for all but the last period. */
    if (!pace->silence) {
        uint64_t rest = pace->seen_ns > pace->counted_ns ? pace->seen_ns - pace->counted_ns : 0;
        backlog_add(&pace->kernel, (int64_t)(rest < process.period_ns ? rest : process.period_ns));
    }
    pace->silence = LONGEST_SILENCE;
    pace->has_ticked = true;
    pace->place = interrupted_place(context);
    pace->event_ns = pace->seen_ns;
    /* The events' clock also counts what a hypervisor takes away. */
    if (backlog_is_overdrawn(&pace->kernel))
        return 0;
    backlog_add(&pace->kernel, -(int64_t)process.period_ns);
    return 1;
}

/* 0 unless the tick found the thread in the kernel; then the most that it can have spent there. One
 * that has not moved since an event's signal was there only to get that signal. */
static uint64_t time_in_kernel(struct pace *pace, const ucontext_t *context)
{
    if (!interrupted_may_be_kernel(context) ||
        (interrupted_place(context) == pace->place && pace->seen_ns - pace->event_ns < DELIVERY))
        return 0;
    uint64_t before = pace->system_ns;
    pace->system_ns = clock_read(CLOCK_USER_AND_SYSTEM) - clock_read(CLOCK_USER);
    return pace->system_ns > before ? pace->system_ns - before : 0;
}

/* A thread may live for less than a period, so its first tick always signals. That stands for one
 * tick's time, not for the thread's life so far: ticks miss as many short threads as they meet. */
static uint64_t weigh_first_tick(struct pace *pace, struct region *region)
{
    struct backlog *backlog = short_lived(pace, region);
    backlog_add(backlog, (int64_t)(pace->seen_ns - pace->counted_ns));
    pace->counted_ns = pace->seen_ns;
    pace->has_ticked = true;
    return backlog_claim(backlog, process.tick_ns, roll(pace));
}

/* A long system call holds the signal back, and is where the time went. After any other long gap,
 * as when the signal was blocked, there is no telling: that time is left unsampled. */
static uint64_t weigh_tick(struct pace *pace, const ucontext_t *context)
{
    uint64_t behind = pace->seen_ns > pace->counted_ns ? pace->seen_ns - pace->counted_ns : 0;
    uint64_t whole = behind / process.period_ns, periods = whole ? whole : behind > 0;
    pace->counted_ns += periods * process.period_ns;
    if (!periods || (!pace->silence && periods <= LONGEST_GAP))
        return periods;
    uint64_t kernel_ns = time_in_kernel(pace, context);
    uint64_t most = (LONGEST_GAP * process.unit_ns + kernel_ns) / process.period_ns;
    periods = periods < most ? periods : most;
    if (!pace->silence)
        return periods;
    if (kernel_ns)
        return backlog_claim(&pace->kernel, periods * process.period_ns, roll(pace));
    pace->silence--;
    return 0;
}

uint64_t pace_weigh(struct thread *thread, const siginfo_t *info, const ucontext_t *context)
{
    struct pace *pace = &thread->pace;
    struct region *region = process_region();
    if (!region || !process.settings.frequency || thread->is_paused)
        return 0;
    start_if_armed(pace);
    uint64_t now = used(pace);
    if (now < pace->seen_ns)
        return 0;
    if (pace->silence)
        write_off(region, backlog_add(&pace->kernel, (int64_t)(now - pace->seen_ns)));
    pace->seen_ns = now;
    pace->is_at_tick = info->si_code == SI_TIMER;
    if (!pace->is_at_tick)
        return weigh_event(pace, context);
    uint64_t weight = pace->has_ticked ? weigh_tick(pace, context) : weigh_first_tick(pace, region);
    if (process.period_ns > process.tick_ns) {
        uint64_t due = pace->counted_ns + roll(pace) % process.period_ns;
        thread_postpone(thread, due > now ? due - now : 1);
    }
    return weight;
}

void pace_pause(struct pace *pace)
{
    if (!atomic_load_explicit(&pace->paused_ns, memory_order_relaxed))
        atomic_store_explicit(&pace->paused_ns, used(pace), memory_order_relaxed);
}

void pace_resume(struct pace *pace)
{
    uint64_t since = atomic_exchange_explicit(&pace->paused_ns, 0, memory_order_relaxed);
    uint64_t now = used(pace);
    start_if_armed(pace);
    if (!since || now < since)
        return;
    pace->counted_ns += now - since;
    pace->seen_ns += now - since;
}

void pace_finish(struct pace *pace)
{
    struct region *region = process_region();
    if (!region || !process.settings.frequency ||
        atomic_load_explicit(&pace->paused_ns, memory_order_relaxed))
        return;
    start_if_armed(pace);
    uint64_t now = used(pace);
    if (!pace->silence && now >= pace->seen_ns)
        backlog_add(short_lived(pace, region), (int64_t)(now - pace->counted_ns));
    int64_t owed = atomic_exchange_explicit(&pace->kernel.owed_ns, 0, memory_order_relaxed);
    write_off(region, owed > 0 ? (uint64_t)owed : 0);
    pace->counted_ns = pace->seen_ns = now;
}
