#include "agent/source/offcpu/thread_waits.h"

#include "agent/runtime/go/goroutines.h"
#include "agent/source/kernel/kernel.h"
#include "preload/wire/clock.h"

#include <stdlib.h>
#include <string.h>

enum {
    PATIENCE = 100 /* polls, of which one would have seen a stack in so much time if any could */
};

static const struct thread_waits_clock *clock_of(const struct thread_waits *waits)
{
    return waits->recorded.ring.page ? &thread_waits_recorded : &thread_waits_estimated;
}

static bool is_hidden(const struct thread_waits *waits)
{
    return waits->runs_go && waits->hides_go;
}

static void label(struct thread_waits *waits, struct sample *sample)
{
    const struct options *options = waits->shared->options;
    if (options->settings.thread_names || options->cpu >= 0)
        thread_state(waits->thread, &waits->identity);
    sample->tid = (uint32_t)waits->thread->tid;
    sample->cpu = options->cpu >= 0 ? waits->identity.cpu : 0;
    if (options->settings.thread_names)
        memcpy(sample->thread, waits->identity.name, sizeof sample->thread);
}

void waits_credit(struct session *session, struct program *program, const struct sample *stack,
                  enum sample_kind kind, struct wait_time time, uint64_t sightings)
{
    union sample_buffer buffer;
    memcpy(&buffer, stack, stack_size(stack));
    buffer.sample.kind = (uint8_t)kind;
    buffer.sample.time_ns = time.when.to_ns;
    buffer.sample.span_ns = time.when.to_ns - time.when.from_ns;
    buffer.sample.weight = (time.time_ns + MICROSECOND / 2) / MICROSECOND;
    buffer.sample.count = sightings;
    samples_add(session, program, &buffer.sample);
}

static void pay(void *context, const struct sample *stack, struct wait_time time,
                uint64_t sightings)
{
    struct thread_waits *waits = context;
    if (is_hidden(waits))
        return;
    struct program *program = waits->process->program;
    union sample_buffer unknown;
    if (!stack) {
        unknown.sample = (struct sample){.record.type = RECORD_SAMPLE};
        label(waits, &unknown.sample);
        stack_add_root(&unknown.sample, stack_marker(program, "[not sampled]"));
        waits->shared->unsampled_ns += time.time_ns;
    }
    waits_credit(waits->shared->session, program, stack ? stack : &unknown.sample, SAMPLE_BLOCKED,
                 time, sightings);
}

/* The kernel shows no stack for a thread that is ready to run. */
static void pay_ready(struct thread_waits *waits)
{
    uint64_t time_ns = waits->times.ready_ns - waits->ready_paid_ns;
    struct time_range when = {waits->flushed_ns, clock_now()};
    waits->flushed_ns = when.to_ns;
    if (!waits->shared->options->mode->shows_state || !time_ns)
        return;
    struct sample sample = {.record.type = RECORD_SAMPLE};
    label(waits, &sample);
    waits_credit(waits->shared->session, waits->process->program, &sample, SAMPLE_READY,
                 (struct wait_time){time_ns, when}, 0);
    waits->ready_paid_ns = waits->times.ready_ns;
}

bool thread_waits_read_times(struct thread_waits *waits)
{
    if (!thread_times(waits->thread, &waits->times))
        return false;
    waits->times_ns = clock_now();
    return true;
}

struct sample *thread_waits_look(struct thread_waits *waits)
{
    struct thread_block block;
    if (is_hidden(waits) || !thread_block(waits->thread, &block))
        return NULL;
    union sample_buffer buffer;
    struct sample *sample = &buffer.sample;
    process_walk(waits->process, waits->thread->tid, &block.registers, 0, sample);
    /* The stack would stand for the whole block. The next poll will know more. */
    if (waits->process->has_news)
        return NULL;
    waits->runs_go = waits->runs_go || goroutines_walked_go(waits->process);
    sample->ip = sample->sp = 0;
    label(waits, sample);
    if (waits->shared->options->kernel)
        kernel_add_blocked(waits->shared->session, waits->process->program, waits->thread,
                           block.call, sample);
    return stack_copy(sample);
}

void thread_waits_sight(struct thread_waits *waits)
{
    waits->sightings++;
    waits->shared->sightings++;
}

static bool is_too_short(const struct thread_waits *waits, uint64_t length_ns)
{
    return length_ns / MICROSECOND < waits->shared->options->min_us;
}

bool thread_waits_admit(struct thread_waits *waits, uint64_t length_ns, uint64_t time_ns)
{
    if (is_hidden(waits))
        return false;
    if (is_too_short(waits, length_ns))
        waits->shared->too_short_ns += time_ns;
    return !is_too_short(waits, length_ns);
}

/* Polls are at most one and a half intervals apart. */
static bool is_long(const struct thread_waits *waits, uint64_t length_ns)
{
    return length_ns >= 2 * waits->shared->interval_ns;
}

static void forget_block(struct thread_waits *waits)
{
    free(waits->stack);
    waits->stack = NULL;
    waits->sightings = waits->sightings_paid = waits->paid_ns = 0;
}

/* That time, in the part of the current block that has not been paid. */
static struct wait_time in_block(const struct thread_waits *waits, uint64_t time_ns,
                                 uint64_t length_ns)
{
    uint64_t paid_ns = waits->paid_ns < length_ns ? waits->paid_ns : length_ns;
    return (struct wait_time){time_ns, {waits->since_ns + paid_ns, waits->since_ns + length_ns}};
}

/* A short block waits as long for a CPU as a long one, so that time is shared by the number of
 * blocks that each sighting stands for. */
static void pool_block(struct thread_waits *waits, const struct thread_waits_ending *ending,
                       uint64_t sightings)
{
    wait_shares_add(&waits->shares, ending->pool,
                    in_block(waits, ending->asleep_ns, ending->length_ns),
                    (struct wait_shares_claim){waits->stack, ending->share, sightings});
    if (ending->wakeup_ns)
        wait_shares_add(
            &waits->shares, WAIT_POOL_WAKEUPS,
            in_block(waits, ending->wakeup_ns, ending->length_ns),
            (struct wait_shares_claim){waits->stack,
                                       ending->share / (ending->asleep_ns / MICROSECOND + 1), 0});
}

void thread_waits_end(struct thread_waits *waits, struct thread_waits_ending ending)
{
    uint64_t sightings = waits->sightings - waits->sightings_paid;
    uint64_t unpaid_ns = ending.asleep_ns + ending.wakeup_ns;
    if (thread_waits_admit(waits, ending.length_ns, unpaid_ns)) {
        if (waits->saw_beginning)
            histogram_add(&waits->shared->session->totals.block_lengths,
                          ending.length_ns / MICROSECOND, 1);
        if (waits->stack && (waits->paid_ns || is_long(waits, ending.surely_asleep_ns)))
            pay(waits, waits->stack, in_block(waits, unpaid_ns, ending.length_ns), sightings);
        else
            pool_block(waits, &ending, sightings);
    }
    forget_block(waits);
}

void thread_waits_open(struct thread_waits *waits, struct waits_shared *shared,
                       struct process *process, struct thread *thread)
{
    waits->shared = shared;
    waits->process = process;
    waits->thread = thread;
    bool is_recorded = thread_waits_start_recording(waits);
    thread_waits_read_times(waits);
    waits->ready_paid_ns = waits->times.ready_ns;
    waits->flushed_ns = clock_now();
    if (!is_recorded)
        thread_waits_start_estimating(waits);
}

void thread_waits_poll(struct thread_waits *waits, bool is_asleep)
{
    clock_of(waits)->poll(waits, is_asleep);
}

static void pay_so_far(struct thread_waits *waits, uint64_t length_ns)
{
    if (length_ns <= waits->paid_ns)
        return;
    pay(waits, waits->stack, in_block(waits, length_ns - waits->paid_ns, length_ns),
        waits->sightings - waits->sightings_paid);
    waits->paid_ns = length_ns;
    waits->sightings_paid = waits->sightings;
}

void thread_waits_flush(struct thread_waits *waits)
{
    uint64_t length_ns = clock_of(waits)->catch_up(waits, false);
    if (waits->stack && is_long(waits, length_ns) && !is_too_short(waits, length_ns))
        pay_so_far(waits, length_ns);
    wait_shares_settle(&waits->shares, PATIENCE * waits->shared->interval_ns, pay, waits);
    pay_ready(waits);
}

void thread_waits_close(struct thread_waits *waits)
{
    uint64_t length_ns = clock_of(waits)->catch_up(waits, true);
    if (length_ns > waits->paid_ns && thread_waits_admit(waits, length_ns, length_ns))
        pay_so_far(waits, length_ns);
    forget_block(waits);
    wait_shares_close(&waits->shares, pay, waits);
    pay_ready(waits);
    thread_waits_stop_recording(waits);
    *waits = (struct thread_waits){0};
}
