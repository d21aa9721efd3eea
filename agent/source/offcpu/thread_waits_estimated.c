/* Blocks timed without records. Between two moments a thread was blocked for the time that it spent
 * neither on a CPU nor waiting for one, and the kernel counts how often. Those totals are exact
 * only while the thread is blocked, so the books are made up each time a poll finds a new block. A
 * block that several polls saw lasted as many intervals; the others share the rest evenly. */
#include "agent/source/offcpu/thread_waits.h"

#include "agent/os/proc.h"
#include "preload/wire/clock.h"

#include <stdlib.h>

/* Leaves `count` alone if the thread has ended. */
static void count_begun(const struct thread *thread, uint64_t *count)
{
    struct proc_status status;
    if (proc_status(thread->tid, &status))
        *count = status.sleeps;
}

static void open_books(struct thread_waits *waits, uint64_t begun)
{
    waits->since_ns = waits->times_ns;
    waits->estimated.times = waits->times;
    waits->estimated.begun = begun;
}

void thread_waits_start_estimating(struct thread_waits *waits)
{
    uint64_t begun = 0;
    count_begun(waits->thread, &begun);
    open_books(waits, begun);
    struct thread_state state;
    if (waits->times_ns && !waits->times.runs && thread_state(waits->thread, &state) &&
        state.state == 'S')
        session_warn(waits->shared->session,
                     "this kernel keeps no scheduling totals (CONFIG_SCHED_INFO), so without perf "
                     "events time on the CPU is taken for blocked time");
}

static uint64_t blocked_since_books(const struct thread_waits *waits)
{
    const struct thread_times *now = &waits->times, *then = &waits->estimated.times;
    uint64_t awake_ns = now->running_ns - then->running_ns + now->ready_ns - then->ready_ns;
    uint64_t elapsed_ns = waits->times_ns - waits->since_ns;
    return elapsed_ns > awake_ns ? elapsed_ns - awake_ns : 0;
}

static void end_seen(struct thread_waits *waits, uint64_t length_ns)
{
    thread_waits_end(waits, (struct thread_waits_ending){
                                .length_ns = length_ns,
                                .surely_asleep_ns = length_ns,
                                .asleep_ns = length_ns - waits->paid_ns,
                                .pool = WAIT_POOL_UNSORTED,
                                .share = waits->sightings * waits->shared->interval_ns,
                            });
}

static void end_unseen(struct thread_waits *waits, uint64_t time_ns, uint64_t count)
{
    if (!count || !thread_waits_admit(waits, time_ns / count, time_ns))
        return;
    histogram_add(&waits->shared->session->totals.block_lengths, time_ns / count / MICROSECOND,
                  count);
    wait_shares_add(&waits->shares, WAIT_POOL_UNSORTED,
                    (struct wait_time){time_ns, {waits->since_ns, waits->times_ns}},
                    (struct wait_shares_claim){0});
}

/* Accounts for the time up to the last reading. `in_new_block` says that the last of the blocks
 * begun is in progress: its time so far stands in for the unseen beginning of the first. */
static void make_up_books(struct thread_waits *waits, bool in_new_block)
{
    uint64_t begun = waits->estimated.begun + waits->times.runs - waits->estimated.times.runs;
    count_begun(waits->thread, &begun);
    uint64_t count = begun - waits->estimated.begun, time_ns = blocked_since_books(waits);
    if (count && in_new_block && (count > 1 || waits->stack))
        count--;
    if (waits->stack) {
        uint64_t length_ns =
            waits->estimated.seen_ns - waits->since_ns + waits->shared->interval_ns;
        if (waits->sightings == 1 || !count)
            length_ns = time_ns / (count + 1);
        length_ns = length_ns > time_ns ? time_ns : length_ns;
        length_ns = length_ns < waits->paid_ns ? waits->paid_ns : length_ns;
        time_ns -= length_ns < time_ns ? length_ns : time_ns;
        end_seen(waits, length_ns);
    }
    end_unseen(waits, time_ns, count);
    open_books(waits, begun);
}

static bool has_run(const struct thread_times *now, const struct thread_times *then)
{
    return now->runs != then->runs || now->running_ns != then->running_ns;
}

/* Whether the block last seen is still in progress, by a new reading. */
static bool check_block(struct thread_waits *waits)
{
    if (!thread_waits_read_times(waits) || has_run(&waits->times, &waits->estimated.times))
        waits->state = THREAD_UNKNOWN;
    return waits->state == THREAD_BLOCKED;
}

static void poll_estimated(struct thread_waits *waits, bool is_asleep)
{
    bool is_unchanged = is_asleep && waits->state == THREAD_BLOCKED;
    if (is_unchanged)
        waits->times_ns = clock_now();
    if (is_unchanged || check_block(waits)) {
        waits->estimated.seen_ns = waits->times_ns;
        thread_waits_sight(waits);
        return;
    }
    struct sample *stack = thread_waits_look(waits);
    struct thread_times after;
    if (!stack || !thread_times(waits->thread, &after) || has_run(&after, &waits->times)) {
        free(stack);
        return;
    }
    bool is_first = !has_run(&waits->times, &waits->estimated.times) && !waits->stack;
    if (!is_first)
        make_up_books(waits, true);
    waits->estimated.seen_ns = waits->times_ns;
    waits->stack = stack;
    waits->state = THREAD_BLOCKED;
    waits->saw_beginning = !is_first;
    thread_waits_sight(waits);
}

static uint64_t catch_up(struct thread_waits *waits, bool is_last)
{
    if (check_block(waits))
        return blocked_since_books(waits);
    if (is_last || waits->times_ns - waits->since_ns >= SECOND)
        make_up_books(waits, false);
    return 0;
}

const struct thread_waits_clock thread_waits_estimated = {.poll = poll_estimated,
                                                          .catch_up = catch_up};
