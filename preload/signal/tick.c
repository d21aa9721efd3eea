#include "preload/signal/tick.h"

#include "preload/signal/emit.h"
#include "preload/signal/process.h"
#include "preload/signal/sampler.h"
#include "preload/signal/signals.h"
#include "preload/signal/subscribers.h"
#include "preload/signal/timer.h"
#include "preload/signal/warm.h"

#include <sys/syscall.h>
#include <unistd.h>

struct tick {
    struct thread *thread;
    const ucontext_t *context;
    uint64_t time_ns, weight;
};

/* Returning from the handler restores the mask and the alternate stack. */
static bool raise_guard(struct thread *thread, const ucontext_t *context)
{
    static const stack_t none = {.ss_flags = SS_DISABLE};
    const stack_t *stack = &context->uc_stack;
    if (signals_of(&context->uc_sigmask) & SIGNALS_FAULTS)
        signals_mask(SIG_UNBLOCK, SIGNALS_FAULTS);
    /* A fault would start at the top of the host's alternate stack, where our signal frame is. */
    if (stack->ss_size && stack->ss_sp != thread_stack(thread) &&
        syscall(SYS_sigaltstack, &none, NULL) != 0)
        return false;
    return signals_guard_is_ours();
}

static uint8_t flags_of(const struct schedule *schedule)
{
    bool wants_event = atomic_load_explicit(&schedule->wants_event, memory_order_relaxed);
    return (wants_event ? SAMPLE_WANTS_EVENT : 0) | (schedule->is_at_tick ? SAMPLE_AT_TICK : 0);
}

static void take(void *argument)
{
    struct tick *tick = argument;
    struct thread *thread = tick->thread;
    struct sample *sample = thread_sample(thread);
    registers_from_context(&thread->walk.registers, tick->context);
    struct walk *walk = sampler_prepare(thread, raise_guard(thread, tick->context));
    sampler_describe(thread, sample, SAMPLE_CPU, tick->time_ns);
    walk_sample(walk, sample);
    sample->weight = tick->weight;
    sample->flags |= flags_of(&thread->schedule);
    if (!process.settings.only_looks)
        sampler_send_changes(thread, sample);
    else
        sampler_send_to_subscribers(sample);
    if (process.after_walk &&
        (process.settings.heap_sizes || process.settings.glimpses_heaps ||
         process.settings.lists_coroutines || subscribers_may_want(FEED_HEAPS)))
        process.after_walk(walk);
}

void tick_handle(struct thread *thread, const siginfo_t *info, ucontext_t *context)
{
    struct region *region = process_region();
    bool is_counted = region && schedule_count(&thread->schedule, info, context);
    if (is_counted && info->si_code == SI_TIMER)
        return;
    if (is_counted)
        warm_up(thread, region);
    uint64_t now = clock_now();
    bool is_orphaned = region && process_is_orphaned(region, now);
    if (!region || (is_orphaned && process.attached) ||
        atomic_load_explicit(&region->stopped, memory_order_relaxed)) {
        if (region)
            process_leave();
        timer_disarm(thread);
        return;
    }
    uint64_t weight = is_counted ? 1 : schedule_weigh(thread, info, context);
    if (!weight)
        return;
    if (is_orphaned && !subscribers_want(FEED_SAMPLES)) {
        emit_lost();
        return;
    }
    thread->carried += weight;
    if (thread->busy || now < thread->back_off.quiet_until_ns)
        return;
    struct tick tick = {thread, context, now, thread->carried};
    if (!is_counted)
        warm_up(thread, region);
    /* Reading the thread's clock may have ended its turn. */
    uint64_t began_ns = is_counted ? now : clock_now();
    thread->carried = 0;
    thread->busy = true;
    sampler_call(thread, take, &tick);
    thread->busy = false;
    now = clock_now();
    back_off_note(&thread->back_off, now - began_ns, now, process.period_ns);
}
