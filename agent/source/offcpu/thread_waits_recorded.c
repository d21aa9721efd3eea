/* Blocks timed by the kernel, which records each switch of a thread off and onto a CPU, and whether
 * it was preempted. A block runs from one record to the next, so it includes the wait for a CPU
 * after the wake-up. Wall mode counts that wait apart, and takes it off here. */
#include "agent/source/offcpu/thread_waits.h"

#include "agent/os/kernel.h"
#include "preload/wire/clock.h"

#include <errno.h>
#include <stdlib.h>

#define CROWDED 0.05 /* of blocked time spent waiting for a CPU */

enum {
    /* The first threads get room for a thousand blocks between polls, the rest for an eighth. */
    LARGE_RING = 32 * 1024,
    LARGE_RINGS = 64,
    SMALL_RING = 4096,
    LARGEST_RECORD = 64, /* a switch, after the notice of a loss */
};

struct switch_record {
    struct perf_event_header header;
    uint64_t time_ns;
};

struct batch {
    struct switch_record records[LARGE_RING / sizeof(struct switch_record)];
    size_t count;
    uint64_t wakeups_ns;
    double part_waking; /* of its blocked time */
};

bool thread_waits_start_recording(struct thread_waits *waits)
{
    struct perf_event_attr attributes = {
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .context_switch = 1,
        .exclude_kernel = 1,
    };
    struct waits_shared *shared = waits->shared;
    size_t size = shared->open_rings < LARGE_RINGS ? LARGE_RING : SMALL_RING;
    /* Earlier records do not tell a preemption from a block. */
    errno = ENOSYS;
    if (!kernel_is_before(4, 17) &&
        perf_open(&waits->recorded.ring, attributes, waits->thread->tid, size)) {
        waits->since_ns = clock_now();
        shared->open_rings++;
        shared->recorded_threads++;
        return true;
    }
    if (errno != ESRCH) {
        shared->refusal = errno;
        shared->estimated_threads++;
    }
    return false;
}

void thread_waits_stop_recording(struct thread_waits *waits)
{
    if (waits->recorded.ring.page)
        waits->shared->open_rings--;
    perf_close(&waits->recorded.ring);
}

static void collect(const struct perf_event_header *header, void *context)
{
    struct batch *batch = context;
    if (header->type == PERF_RECORD_SWITCH && header->size == sizeof *batch->records &&
        batch->count < sizeof batch->records / sizeof *batch->records)
        batch->records[batch->count++] = *(const struct switch_record *)header;
}

static enum thread_waits_state state_after(const struct switch_record *record)
{
    if (!(record->header.misc & PERF_RECORD_MISC_SWITCH_OUT))
        return THREAD_RUNNING;
    return record->header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? THREAD_PREEMPTED
                                                                     : THREAD_BLOCKED;
}

static uint64_t excess(uint64_t value, uint64_t over)
{
    return value > over ? value - over : 0;
}

/* The time that the batch ends in each state, without what has been paid. */
static void measure(const struct thread_waits *waits, const struct batch *batch,
                    uint64_t spent_ns[THREAD_BLOCKED + 1])
{
    enum thread_waits_state state = waits->state;
    uint64_t since_ns = waits->since_ns + waits->paid_ns;
    for (size_t i = 0; i < batch->count; i++) {
        spent_ns[state] += excess(batch->records[i].time_ns, since_ns);
        state = state_after(&batch->records[i]);
        since_ns = batch->records[i].time_ns;
    }
}

/* How much of the batch's blocked time was spent waiting for a CPU. */
static uint64_t take_wakeups(struct thread_waits *waits,
                             const uint64_t spent_ns[THREAD_BLOCKED + 1])
{
    int64_t *owed_ns = &waits->recorded.wakeup_ns, blocked_ns = (int64_t)spent_ns[THREAD_BLOCKED];
    *owed_ns -= (int64_t)spent_ns[THREAD_PREEMPTED];
    int64_t taken_ns = *owed_ns < 0 ? 0 : *owed_ns < blocked_ns ? *owed_ns : blocked_ns;
    *owed_ns -= taken_ns;
    return (uint64_t)taken_ns;
}

/* Where CPUs are scarce, much of a block is a wait in which no poll can see it. */
static void end_block(struct thread_waits *waits, const struct batch *batch, uint64_t length_ns)
{
    uint64_t unpaid_ns = excess(length_ns, waits->paid_ns);
    uint64_t wakeup_ns = (uint64_t)(batch->part_waking * (double)unpaid_ns);
    bool is_crowded = batch->part_waking > CROWDED;
    bool keeps_wakeup = !waits->shared->options->mode->shows_state;
    struct thread_waits_ending ending = {
        .length_ns = length_ns,
        .surely_asleep_ns = excess(length_ns, batch->wakeups_ns),
        .asleep_ns = keeps_wakeup && !is_crowded ? unpaid_ns : unpaid_ns - wakeup_ns,
        .wakeup_ns = keeps_wakeup && is_crowded ? wakeup_ns : 0,
        .pool = wait_shares_pool_for(length_ns),
    };
    /* A block that polls see only now and then stands for a whole interval. */
    ending.share = ending.asleep_ns + excess(waits->shared->interval_ns, ending.asleep_ns);
    thread_waits_end(waits, ending);
}

/* Returns the length of the last block that ended, or 0. */
static uint64_t replay(struct thread_waits *waits, const struct batch *batch)
{
    uint64_t length_ns = 0;
    for (size_t i = 0; i < batch->count; i++) {
        if (waits->state == THREAD_BLOCKED) {
            length_ns = excess(batch->records[i].time_ns, waits->since_ns);
            end_block(waits, batch, length_ns);
        }
        waits->state = state_after(&batch->records[i]);
        waits->since_ns = batch->records[i].time_ns;
        waits->saw_beginning = true;
    }
    return length_ns;
}

/* The ring filled up: the thread is taken to have gone on as it did while it filled. */
static void bridge_gap(struct thread_waits *waits, double part_blocked, uint64_t length_ns)
{
    uint64_t now_ns = clock_now(), gap_ns = excess(now_ns, waits->since_ns);
    uint64_t blocked_ns = (uint64_t)(part_blocked * (double)gap_ns);
    if (thread_waits_admit(waits, length_ns, blocked_ns))
        wait_shares_add(&waits->shares, wait_shares_pool_for(length_ns),
                        (struct wait_time){blocked_ns, {now_ns - gap_ns, now_ns}},
                        (struct wait_shares_claim){0});
    waits->shared->unrecorded_ns += gap_ns;
    waits->state = THREAD_UNKNOWN;
    waits->since_ns = now_ns;
    waits->saw_beginning = false;
    waits->recorded.wakeup_ns = 0;
}

static void read_records(struct thread_waits *waits)
{
    static struct batch batch;
    if (!perf_has_news(&waits->recorded.ring))
        return;
    uint64_t ready_ns = waits->times.ready_ns;
    if (thread_waits_read_times(waits))
        waits->recorded.wakeup_ns += (int64_t)(waits->times.ready_ns - ready_ns);
    batch.count = 0;
    bool is_whole = perf_read(&waits->recorded.ring, LARGEST_RECORD, collect, &batch);

    uint64_t spent_ns[THREAD_BLOCKED + 1] = {0}, began_ns = waits->since_ns + waits->paid_ns;
    measure(waits, &batch, spent_ns);
    waits->shared->preempted_ns += spent_ns[THREAD_PREEMPTED];
    batch.wakeups_ns = take_wakeups(waits, spent_ns);
    batch.part_waking = (double)batch.wakeups_ns / ((double)spent_ns[THREAD_BLOCKED] + 1);
    uint64_t last_length_ns = replay(waits, &batch);
    if (!is_whole) {
        double part = waits->shared->options->mode->shows_state ? 1 - batch.part_waking : 1;
        double span_ns = (double)excess(waits->since_ns, began_ns) + 1;
        bridge_gap(waits, part * (double)spent_ns[THREAD_BLOCKED] / span_ns, last_length_ns);
    }
}

static void poll_recorded(struct thread_waits *waits, bool is_asleep)
{
    (void)is_asleep;
    read_records(waits);
    if (!waits->stack && (waits->state == THREAD_BLOCKED || waits->state == THREAD_UNKNOWN)) {
        struct sample *stack = thread_waits_look(waits);
        if (stack && !perf_has_news(&waits->recorded.ring)) {
            waits->stack = stack;
            waits->state = THREAD_BLOCKED;
        } else {
            free(stack);
        }
    }
    if (waits->stack)
        thread_waits_sight(waits);
}

static uint64_t catch_up(struct thread_waits *waits, bool is_last)
{
    (void)is_last;
    read_records(waits);
    return waits->state == THREAD_BLOCKED ? excess(clock_now(), waits->since_ns) : 0;
}

const struct thread_waits_clock thread_waits_recorded = {.poll = poll_recorded,
                                                         .catch_up = catch_up};
