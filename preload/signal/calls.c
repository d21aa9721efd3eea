#include "preload/signal/calls.h"

#include "preload/signal/emit.h"
#include "preload/signal/process.h"
#include "preload/signal/sampler.h"
#include "preload/signal/subscribers.h"
#include "preload/wire/clock.h"

#include <errno.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Asking costs two system calls. A state that is being entered is whole, so its reads do not fault
 * even if the answer is old. */
#define GUARD_CHECK_PERIOD (10 * MILLISECOND)

/* Shorter calls may take only half of the rings, so that a flood of them loses no long one. */
#define SHORT_CALL (100 * MICROSECOND)

/* A thread's usage takes two system calls to read, so a call starts from a reading of up to this
 * age, and only one that is much longer is measured. */
#define USAGE_PERIOD (100 * MICROSECOND)
#define MEASURED_CALL (20 * USAGE_PERIOD)

/* A flood fills ring after ring. Trying each of those again would cost more than all the rest. */
static bool send(struct calls *calls, struct region *region, const struct call *call)
{
    const uint64_t full = RING_SIZE - sizeof *call;
    uint32_t cpu = (uint32_t)sched_getcpu();
    if (region_waiting(region, cpu) <= full)
        calls->full_rings = 0;
    while (calls->full_rings < REGION_RINGS &&
           region_waiting(region, cpu + calls->full_rings) > full)
        calls->full_rings++;
    return emit_program() && region_append(region, cpu + calls->full_rings, &call->record, NULL);
}

bool calls_read_usage(struct call_usage *usage)
{
    struct rusage counts;
    if (syscall(SYS_getrusage, RUSAGE_THREAD, &counts) != 0)
        return false;
    /* Its own times stand still between ticks. */
    *usage = (struct call_usage){clock_read(CLOCK_THREAD_CPUTIME_ID), (uint32_t)counts.ru_nvcsw,
                                 (uint32_t)counts.ru_nivcsw};
    return true;
}

static void measure(struct call *call, const struct thread *thread)
{
    struct call_usage now, *start = &call->usage;
    call->has_usage = call->has_usage && call->duration_ns >= MEASURED_CALL &&
                      call->tid == (uint32_t)thread->tid && calls_read_usage(&now) &&
                      now.cpu_ns >= start->cpu_ns;
    if (call->has_usage)
        *start = (struct call_usage){now.cpu_ns - start->cpu_ns, now.blocks - start->blocks,
                                     now.preemptions - start->preemptions};
}

/* A call that began before a fork, or in an earlier profile, has a key that this one may lack. The
 * end of one that was announced is never left out, or it would seem to go on. */
static void report(struct thread *thread, struct open_call *open, enum call_outcome outcome,
                   uint64_t now_ns)
{
    struct region *region = process_region();
    struct call *call = &open->call;
    if (!region || call->record.program != process.program)
        return;
    int saved_errno = errno;
    call->outcome = (uint8_t)outcome;
    call->duration_ns = outcome == CALL_UNTIMED ? 0 : now_ns - call->time_ns;
    call->time_ns = now_ns;
    measure(call, thread);
    bool is_short = call->duration_ns < SHORT_CALL;
    if (open->is_fed)
        subscribers_send(is_short ? FEED_SHORT_CALLS : FEED_LONG_CALLS,
                         subscribers_count(FEED_CALLS), &call->record);
    if (process.settings.time_calls &&
        ((is_short && !open->is_announced && emit_is_crowded(region)) ||
         !send(&thread->calls, region, call)))
        emit_lost();
    errno = saved_errno;
}

/* Ends the open calls whose hook's frame lay in that part of the stack. */
static void close_within(struct thread *thread, uint64_t low, uint64_t high,
                         enum call_outcome outcome)
{
    struct calls *calls = &thread->calls;
    for (uint32_t count; (count = calls->open_count);) {
        struct open_call *open = &calls->open[count - 1];
        bool is_ours = open->call.tid == (uint32_t)thread->tid; /* blocks are recycled */
        if (is_ours && (open->call.sp < low || open->call.sp >= high))
            return;
        if (is_ours)
            report(thread, open, outcome, clock_now());
        calls->open_count = count - 1;
    }
}

/* Marks the thread busy, until `leave`. NULL if the provider is no runtime that can be read. */
static const struct runtime *enter(struct thread *thread, uint64_t provider)
{
    struct calls *calls = &thread->calls;
    thread->busy = true;
    atomic_signal_fence(memory_order_seq_cst);
    if (calls->ended_ns >= calls->check_due_ns) {
        calls->can_guard = sampler_can_guard();
        calls->check_due_ns = clock_now() + GUARD_CHECK_PERIOD;
    }
    struct walk *walk = sampler_prepare(thread, calls->can_guard);
    walk_reset(walk);
    for (const struct runtime *at = walk->runtimes; at < walk->runtimes + walk->runtime_count; at++)
        if (at->module.start == provider && at->walker->coroutines)
            return at;
    return NULL;
}

static void leave(struct thread *thread)
{
    atomic_signal_fence(memory_order_seq_cst);
    thread->busy = false;
}

static enum coroutine_state look(struct walk *walk, const struct runtime *runtime,
                                 struct call *call, bool has_ended)
{
    enum coroutine_state state =
        runtime->walker->coroutines->look(walk, runtime, call->state, false);
    walk->has_ended_work = has_ended && state > COROUTINE_WAITING;
    if (settings_want_labels(&process.settings))
        walk_labels(walk);
    call->labels = walk->labels;
    return state;
}

static void name(struct thread *thread, const struct call_site *site, struct call *call)
{
    struct walk *walk = &thread->walk;
    const struct runtime *runtime = enter(thread, site->provider);
    bool is_work = runtime && site->kind == CALL_RESUME &&
                   (process.settings.time_work || subscribers_want(FEED_WORK));
    if (is_work)
        work_begin(thread, runtime, site->arguments, call);
    if (runtime && (!process.settings.time_work || subscribers_may_want(FEED_CALLS)))
        runtime->walker->coroutines->name_call(walk, runtime, site->state, site->kind,
                                               site->arguments, &call->function);
    call->labels = walk->labels;
    if (runtime && settings_want_labels(&process.settings))
        look(walk, runtime, call, false);
    leave(thread);
}

/* A handler sets its labels while it runs. */
static void look_again(struct thread *thread, struct open_call *open, uint64_t now_ns)
{
    struct call *call = &open->call;
    if (thread->busy || (!call->work && !settings_want_labels(&process.settings)) ||
        !process_is_profiled())
        return;
    int saved_errno = errno;
    const struct runtime *runtime = enter(thread, open->provider);
    enum coroutine_state state =
        runtime ? look(&thread->walk, runtime, call, true) : COROUTINE_GONE;
    if (call->work)
        work_end(thread, state, now_ns, call);
    leave(thread);
    errno = saved_errno;
}

static void start(struct calls *calls, struct open_call *open)
{
    struct call *call = &open->call;
    struct region *region = process_region();
    call->outcome = CALL_BEGAN;
    call->time_ns = clock_now();
    if ((open->is_fed = subscribers_want(FEED_CALLS))) {
        emit_program();
        subscribers_send(FEED_SHORT_CALLS, 0, &call->record);
    }
    open->is_announced = region && process.settings.time_calls && !emit_is_crowded(region) &&
                         send(calls, region, call);
    if (call->time_ns >= calls->usage_due_ns) {
        calls->has_usage = calls_read_usage(&calls->usage);
        calls->usage_due_ns = call->time_ns + USAGE_PERIOD;
    }
    call->usage = calls->usage;
    call->has_usage = calls->has_usage;
    call->time_ns = clock_now();
}

bool calls_begin(struct thread *thread, const struct call_site *site, struct open_call *open)
{
    struct calls *calls = &thread->calls;
    if (thread->busy || (site->kind == CALL_PCALL && process.settings.time_work &&
                         !subscribers_may_want(FEED_CALLS)))
        return false;
    close_within(thread, 0, site->sp + 1, CALL_UNTIMED);
    *open = (struct open_call){
        .call = {.record = {sizeof open->call, RECORD_CALL, process.program},
                 .sp = site->sp,
                 .state = site->state,
                 .tid = (uint32_t)thread->tid,
                 .kind = (uint8_t)site->kind},
        .provider = site->provider,
        .is_kept = site->may_jump && calls->open_count < CALLS_MAX_OPEN,
    };
    int saved_errno = errno;
    name(thread, site, &open->call);
    start(calls, open);
    errno = saved_errno;
    if (open->is_kept)
        calls->open[calls->open_count++] = *open;
    return true;
}

void calls_end(struct thread *thread, struct open_call *open, enum call_outcome outcome)
{
    uint64_t now = clock_now();
    if (!thread)
        return;
    struct calls *calls = &thread->calls;
    calls->ended_ns = now;
    close_within(thread, 0, open->call.sp, CALL_UNTIMED);
    if (open->is_kept) {
        /* A host that switches stacks may have made it look left, and then it was counted. */
        if (!calls->open_count || calls->open[calls->open_count - 1].call.sp != open->call.sp)
            return;
        calls->open_count--;
    }
    look_again(thread, open, now);
    report(thread, open, outcome, now);
}

void calls_jump(struct thread *thread, uint64_t from, uint64_t to)
{
    close_within(thread, from, to, CALL_JUMPED);
}

void calls_announce(void)
{
    struct call call = {.record = {.size = sizeof call, .type = RECORD_CALL},
                        .time_ns = clock_now(),
                        .outcome = CALL_HOOKED};
    atomic_fetch_or_explicit(&subscribers_member.hooks, FEED_HOOKED, memory_order_relaxed);
    if (process.settings.time_calls)
        emit_record(&call.record);
}
