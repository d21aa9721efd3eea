#include "preload/signal/tick.h"

#include "preload/signal/emit.h"
#include "preload/signal/process.h"
#include "preload/signal/sampler.h"
#include "preload/signal/signals.h"
#include "preload/signal/timer.h"

#include <sys/syscall.h>
#include <unistd.h>

struct tick {
    struct occasion occasion;
    const ucontext_t *context;
    uint64_t began_ns;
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

static bool begin(struct occasion *occasion, struct registers *registers)
{
    struct tick *tick = (struct tick *)occasion;
    /* Not the tick's time: reading the thread's clock since then may have ended its turn. */
    tick->began_ns = clock_now();
    registers_from_context(registers, tick->context);
    return raise_guard(occasion->thread, tick->context);
}

static uint8_t flags_of(const struct schedule *schedule)
{
    bool wants_event = atomic_load_explicit(&schedule->wants_event, memory_order_relaxed);
    return (wants_event ? SAMPLE_WANTS_EVENT : 0) | (schedule->is_at_tick ? SAMPLE_AT_TICK : 0);
}

void tick_handle(struct thread *thread, const siginfo_t *info, ucontext_t *context)
{
    struct region *region = process_region();
    uint64_t now = clock_now();
    bool is_orphaned = region && process_is_orphaned(region, now);
    if (!region || (is_orphaned && process.attached) ||
        atomic_load_explicit(&region->stopped, memory_order_relaxed)) {
        if (region)
            process_leave();
        timer_disarm(thread);
        return;
    }
    uint64_t weight = schedule_weigh(thread, info, context);
    if (!weight)
        return;
    if (is_orphaned) {
        emit_lost();
        return;
    }
    thread->carried += weight;
    if (thread->busy || now < thread->back_off.quiet_until_ns)
        return;
    struct tick tick = {
        .occasion = {thread, now, thread->carried, SAMPLE_CPU, flags_of(&thread->schedule), begin},
        .context = context};
    thread->carried = 0;
    sampler_take(&tick.occasion);
    now = clock_now();
    back_off_note(&thread->back_off, now - tick.began_ns, now, process.period_ns);
}
