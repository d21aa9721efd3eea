#include "preload/signal/sampler.h"

#include "preload/signal/emit.h"
#include "preload/signal/process.h"
#include "preload/signal/runtimes.h"
#include "preload/signal/signals.h"
#include "preload/signal/warm.h"
#include "preload/walk/context_x86_64.h"
#include "preload/wire/clock.h"

#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* However deep the stack, sampling takes at most one part in so many of a thread's time. */
enum {
    COST_LIMIT = 10
};

struct tick {
    struct thread *thread;
    struct region *region;
    ucontext_t *context;
    uint64_t time_ns;
};

void call_on_stack(struct tick *tick, void (*function)(struct tick *), void *top)
    __attribute__((visibility("hidden")));

__asm__(".text\n"
        ".globl call_on_stack\n"
        ".hidden call_on_stack\n"
        ".type call_on_stack, @function\n"
        "call_on_stack:\n"
        "    .cfi_startproc\n"
        "    push %rbp\n"
        "    .cfi_def_cfa_offset 16\n"
        "    .cfi_offset %rbp, -16\n"
        "    mov %rsp, %rbp\n"
        "    .cfi_def_cfa_register %rbp\n"
        "    mov %rdx, %rsp\n"
        "    call *%rsi\n"
        "    leave\n"
        "    .cfi_def_cfa %rsp, 8\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size call_on_stack, . - call_on_stack\n");

bool sampler_can_guard(void)
{
    return !(signals_mask(SIG_BLOCK, 0) & SIGNALS_FAULTS) && signals_guard_is_ours();
}

struct walk *sampler_prepare(struct thread *thread, bool guarded)
{
    struct walk *walk = &thread->walk;
    reader_begin(&thread->memory, guarded);
    walk->memory = &thread->memory;
    walk->settings = &process.settings;
    walk->runtimes = thread->runtimes;
    walk->runtime_count = runtimes_list(&thread->memory, thread->runtimes);
    __asm__("mov %%fs:0, %0" : "=r"(walk->thread_pointer));
    return walk;
}

static void copy_registers(struct registers *registers, const ucontext_t *context)
{
    for (unsigned i = 0; i < CPU_REGISTER_COUNT; i++)
        registers->value[i] = context_register(context, i);
    registers->known = CPU_ALL_KNOWN;
}

/* Returning from the handler restores the mask and the alternate stack. */
static bool raise_guard(const struct tick *tick)
{
    static const stack_t none = {.ss_flags = SS_DISABLE};
    const stack_t *stack = &tick->context->uc_stack;
    if (signals_of(&tick->context->uc_sigmask) & SIGNALS_FAULTS)
        signals_mask(SIG_UNBLOCK, SIGNALS_FAULTS);
    /* A fault would start at the top of the host's alternate stack, where our signal frame is. */
    if (stack->ss_size && stack->ss_sp != thread_stack(tick->thread) &&
        syscall(SYS_sigaltstack, &none, NULL) != 0)
        return false;
    return signals_guard_is_ours();
}

static void take_sample(struct tick *tick)
{
    struct thread *thread = tick->thread;
    struct sample *sample = &thread->buffer.sample;
    /* Not the tick's time: reading the thread's clock since then may have ended its turn. */
    uint64_t began_ns = clock_now();
    bool is_guarded = raise_guard(tick);
    if (is_guarded)
        reader_warm(&thread->memory);
    struct walk *walk = sampler_prepare(thread, is_guarded);
    copy_registers(&walk->registers, tick->context);
    *sample = (struct sample){
        .kind = SAMPLE_CPU,
        .count = 1,
        .record.type = RECORD_SAMPLE,
        .time_ns = tick->time_ns,
        .weight = thread->carried,
        .tid = (uint32_t)atomic_load_explicit(&thread->tid, memory_order_relaxed),
        .cpu = (uint32_t)sched_getcpu(),
    };
    /* The main thread's name is the process's, which may change. */
    if (process.settings.thread_names || sample->tid == (uint32_t)process.pid)
        syscall(SYS_prctl, PR_GET_NAME, sample->thread);
    walk_sample(walk, sample);
    if (atomic_load_explicit(&thread->schedule.wants_event, memory_order_relaxed))
        sample->flags |= SAMPLE_WANTS_EVENT;
    if (thread->schedule.is_at_tick)
        sample->flags |= SAMPLE_AT_TICK;
    sample->record.size = record_size(sizeof *sample + sample->depth * sizeof *sample->frames);
    if (!emit_record(&sample->record))
        atomic_fetch_add_explicit(&tick->region->lost, 1, memory_order_relaxed);
    thread->carried = 0;

    /* One slow sample may only have been preempted, or have had names to learn. */
    uint64_t cost = clock_now() - began_ns;
    uint64_t steady = cost < thread->last_cost_ns ? cost : thread->last_cost_ns;
    thread->last_cost_ns = cost;
    thread->quiet_until_ns =
        COST_LIMIT * steady > process.period_ns ? began_ns + COST_LIMIT * steady : 0;
}

void sampler_on_signal(struct thread *thread, const siginfo_t *info, ucontext_t *context)
{
    struct tick tick = {thread, process_region(), context, clock_now()};
    bool is_orphaned = tick.region && process_is_orphaned(tick.region, tick.time_ns);
    if (!tick.region || (is_orphaned && process.attached) ||
        atomic_load_explicit(&tick.region->stopped, memory_order_relaxed)) {
        if (tick.region)
            process_leave();
        thread_disarm(thread);
        return;
    }
    uint64_t weight = schedule_weigh(thread, info, context);
    if (!weight)
        return;
    if (is_orphaned) {
        atomic_fetch_add_explicit(&tick.region->lost, 1, memory_order_relaxed);
        return;
    }
    thread->carried += weight;
    if (thread->busy || tick.time_ns < thread->quiet_until_ns)
        return;
    thread->busy = true;
    warm_up(thread);
    if ((uint64_t)&tick - (uint64_t)thread_stack(thread) < THREAD_STACK_SIZE)
        take_sample(&tick);
    else
        call_on_stack(&tick, take_sample, thread);
    thread->busy = false;
}
