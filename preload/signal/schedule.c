#include "preload/signal/schedule.h"

#include "preload/arch/self.h"
#include "preload/signal/backlog.h"
#include "preload/signal/process.h"
#include "preload/signal/timer.h"
#include "preload/walk/hash.h"

enum {
    LONGEST_SILENCE = 12,
    SHORTEST_STRETCH = 3, /* in ticks or periods, of CPU time without a signal */
    LONGEST_GAP =
        8, /* in ticks or periods: what chance may put between two of the timer's signals */
    MOST_COUNTED_EVENTS = 32,
    MOST_COUNTED_TICKS = 7,
    WARINESS = 32,
};

bool schedule_is_event(const siginfo_t *info)
{
    return info->si_signo == EVENT_SIGNAL && info->si_fd == EVENT_DESCRIPTOR &&
           (info->si_code == POLL_IN || info->si_code == POLL_HUP);
}

static uint64_t roll(struct schedule *schedule)
{
    schedule->dice = hash_word(schedule->dice, schedule->seen_ns);
    return schedule->dice >> 16;
}

static uint64_t used(const struct schedule *schedule)
{
    return clock_read(atomic_load_explicit(&schedule->clock, memory_order_relaxed));
}

static void start_if_armed(struct schedule *schedule)
{
    if (!atomic_load_explicit(&schedule->armed_ns, memory_order_relaxed))
        return;
    schedule->counted_ns = atomic_exchange_explicit(&schedule->armed_ns, 0, memory_order_acquire);
    schedule->seen_ns = schedule->counted_ns;
    schedule->dice = clock_now();
    schedule->has_ticked = false;
    schedule->silence = schedule->events = schedule->ticks = 0;
    schedule->wariness = WARINESS;
    schedule->kernel = (struct backlog){0};
}

static struct backlog *short_lived(const struct schedule *schedule, struct region *region)
{
    return &region->schedule
                .short_lived[atomic_load_explicit(&schedule->kind, memory_order_relaxed)];
}

static void write_off(struct region *region, uint64_t time_ns)
{
    if (time_ns)
        atomic_fetch_add_explicit(&region->schedule.unplaced_kernel_ns, time_ns,
                                  memory_order_relaxed);
}

/* Equal for two signals if the thread has not moved between them. */
static uint64_t place_of(const ucontext_t *context)
{
    return hash_bytes(0, (const char *)context + CPU_CONTEXT_REGISTERS, CPU_CONTEXT_REGISTERS_SIZE);
}

static uint64_t weigh_event(struct schedule *schedule, const ucontext_t *context)
{
    /* Until now the timer has spoken for all but the last period. */
    if (!schedule->silence) {
        uint64_t rest =
            schedule->seen_ns > schedule->counted_ns ? schedule->seen_ns - schedule->counted_ns : 0;
        backlog_add(&schedule->kernel,
                    (int64_t)(rest < process.period_ns ? rest : process.period_ns));
    }
    schedule->silence = LONGEST_SILENCE;
    schedule->has_ticked = true;
    schedule->place = place_of(context);
    schedule->event_ns = schedule->seen_ns;
    /* The events' clock also counts what a hypervisor takes away. */
    if (!backlog_credit(&schedule->kernel))
        return 0;
    backlog_add(&schedule->kernel, -(int64_t)process.period_ns);
    return 1;
}

/* Events that fall due while a signal is being delivered are lost, and their time must not be taken
 * for the kernel's. A tick that meets an event's signal measures how much: events meet the timer's
 * signal just as often, and each other by their rates. */
static void write_off_collisions(struct schedule *schedule)
{
    double part = mean_part_of_second(process.settings.frequency);
    int64_t lost_ns =
        (int64_t)((double)process.period_ns + 2 * part * (1 - part) * (double)process.tick_ns);
    int64_t owed_ns = atomic_load_explicit(&schedule->kernel.owed_ns, memory_order_relaxed);
    lost_ns = lost_ns < owed_ns ? lost_ns : owed_ns;
    struct region *region = process_region();
    if (lost_ns <= 0 || !region)
        return;
    backlog_add(&schedule->kernel, -lost_ns);
    atomic_fetch_add_explicit(&region->schedule.collided_ns, (uint64_t)lost_ns,
                              memory_order_relaxed);
}

/* 0 unless the tick found the thread in the kernel; then the most that it can have spent there. One
 * that has not moved since an event's signal was there only to get that signal. Later, equal
 * registers are a loop's. */
static uint64_t time_in_kernel(struct schedule *schedule, const ucontext_t *context)
{
    if (!cpu_may_be_in_kernel(context) ||
        (place_of(context) == schedule->place &&
         schedule->seen_ns - schedule->event_ns < SIGNAL_DELIVERY))
        return 0;
    uint64_t before = schedule->system_ns;
    schedule->system_ns = clock_read(clock_of_thread(0, CLOCK_BY_TICKS)) -
                          clock_read(clock_of_thread(0, CLOCK_USER_BY_TICKS));
    return schedule->system_ns > before ? schedule->system_ns - before : 0;
}

/* A thread may live for less than a period, so its first tick always signals. That stands for one
 * tick's time, not for the thread's life so far: ticks miss as many short threads as they meet. */
static uint64_t weigh_first_tick(struct schedule *schedule, struct region *region)
{
    struct backlog *backlog = short_lived(schedule, region);
    backlog_add(backlog, (int64_t)(schedule->seen_ns - schedule->counted_ns));
    schedule->counted_ns = schedule->seen_ns;
    schedule->has_ticked = true;
    return backlog_claim(backlog, process.tick_ns, roll(schedule));
}

/* A long system call holds the signal back, and is where the time went. After any other long gap,
 * as when the signal was blocked, there is no telling: that time is left unsampled. */
static uint64_t weigh_tick(struct schedule *schedule, const ucontext_t *context)
{
    uint64_t behind =
        schedule->seen_ns > schedule->counted_ns ? schedule->seen_ns - schedule->counted_ns : 0;
    uint64_t whole = behind / process.period_ns, periods = whole ? whole : behind > 0;
    schedule->counted_ns += periods * process.period_ns;
    if (!periods || (!schedule->silence && periods <= LONGEST_GAP))
        return periods;
    uint64_t kernel_ns = time_in_kernel(schedule, context);
    uint64_t most = (LONGEST_GAP * process.unit_ns + kernel_ns) / process.period_ns;
    periods = periods < most ? periods : most;
    if (!schedule->silence)
        return periods;
    if (kernel_ns) {
        schedule->wariness = WARINESS;
        return backlog_claim(&schedule->kernel, periods * process.period_ns, roll(schedule));
    }
    if (process.period_ns <= process.tick_ns && place_of(context) == schedule->place)
        write_off_collisions(schedule);
    schedule->wariness -= schedule->wariness != 0;
    schedule->silence--;
    return 0;
}

static uint64_t weigh_timer(struct thread *thread, struct region *region, const ucontext_t *context)
{
    struct schedule *schedule = &thread->schedule;
    uint64_t now = schedule->seen_ns;
    uint64_t weight =
        schedule->has_ticked ? weigh_tick(schedule, context) : weigh_first_tick(schedule, region);
    if (process.period_ns > process.tick_ns) {
        uint64_t due = schedule->counted_ns + roll(schedule) % process.period_ns;
        timer_postpone(thread, due > now ? due - now : 1);
    }
    return weight;
}

bool schedule_count(struct schedule *schedule, const siginfo_t *info, const ucontext_t *context)
{
    if (schedule->silence <= 1 || !cpu_proves_user_code(context) ||
        atomic_load_explicit(&schedule->armed_ns, memory_order_relaxed) ||
        atomic_load_explicit(&schedule->paused_ns, memory_order_relaxed))
        return false;
    if (info->si_code == SI_TIMER) {
        if (schedule->wariness || schedule->ticks == MOST_COUNTED_TICKS || info->si_overrun ||
            process.period_ns <= process.tick_ns)
            return false;
        schedule->ticks++;
        schedule->silence--;
        schedule->counted_ns += process.period_ns;
        return true;
    }
    /* Only the timer proves that CPU time has passed: each of its signals, about a period. */
    if (schedule->events >= schedule->credit + schedule->ticks ||
        schedule->events == MOST_COUNTED_EVENTS)
        return false;
    if (process.period_ns <= process.tick_ns)
        schedule->place = place_of(context);
    schedule->events++;
    schedule->silence = LONGEST_SILENCE;
    schedule->is_at_tick = false;
    return true;
}

/* Gives the part of the time since the last reading that no counted signal can have broken. */
static uint64_t settle(struct schedule *schedule, struct region *region, uint64_t now)
{
    uint64_t stretch_ns = now - schedule->seen_ns, events_ns = schedule->events * process.period_ns;
    uint64_t ticks_ns = schedule->ticks * process.period_ns;
    uint64_t broken_ns = events_ns > ticks_ns ? events_ns : ticks_ns;
    if (schedule->silence)
        write_off(region, backlog_add(&schedule->kernel, (int64_t)(stretch_ns - events_ns)));
    schedule->seen_ns = now;
    schedule->events = schedule->ticks = 0;
    return stretch_ns > broken_ns ? stretch_ns - broken_ns : 0;
}

uint64_t schedule_weigh(struct thread *thread, const siginfo_t *info, const ucontext_t *context)
{
    struct schedule *schedule = &thread->schedule;
    struct region *region = process_region();
    if (!region || !process.settings.frequency || thread->is_paused)
        return 0;
    start_if_armed(schedule);
    uint64_t now = used(schedule);
    if (now < schedule->seen_ns)
        return 0;
    uint64_t stretch_ns = settle(schedule, region, now);
    schedule->is_at_tick = info->si_code == SI_TIMER;
    uint64_t weight = schedule->is_at_tick ? weigh_timer(thread, region, context)
                                           : weigh_event(schedule, context);
    schedule->credit = backlog_credit(&schedule->kernel);
    /* A hypervisor that pauses the machine unnoticed leaves that time on the thread's clock. */
    if (stretch_ns > weight * process.period_ns + SHORTEST_STRETCH * process.unit_ns)
        atomic_fetch_add_explicit(&region->schedule.silent_ns,
                                  stretch_ns - weight * process.period_ns, memory_order_relaxed);
    return weight;
}

void schedule_pause(struct schedule *schedule)
{
    if (!atomic_load_explicit(&schedule->paused_ns, memory_order_relaxed))
        atomic_store_explicit(&schedule->paused_ns, used(schedule), memory_order_relaxed);
}

void schedule_resume(struct schedule *schedule)
{
    uint64_t since = atomic_exchange_explicit(&schedule->paused_ns, 0, memory_order_relaxed);
    uint64_t now = used(schedule);
    start_if_armed(schedule);
    if (!since || now < since)
        return;
    schedule->counted_ns += now - since;
    schedule->seen_ns += now - since;
}

void schedule_finish(struct schedule *schedule)
{
    struct region *region = process_region();
    if (!region || !process.settings.frequency ||
        atomic_load_explicit(&schedule->paused_ns, memory_order_relaxed))
        return;
    start_if_armed(schedule);
    uint64_t now = used(schedule);
    if (!schedule->silence && now >= schedule->seen_ns)
        backlog_add(short_lived(schedule, region), (int64_t)(now - schedule->counted_ns));
    else if (schedule->events && now >= schedule->seen_ns)
        settle(schedule, region, now);
    int64_t owed = atomic_exchange_explicit(&schedule->kernel.owed_ns, 0, memory_order_relaxed);
    write_off(region, owed > 0 ? (uint64_t)owed : 0);
    schedule->counted_ns = schedule->seen_ns = now;
}
