#include "preload/hooks/entering.h"

#include "preload/memory/visit.h"
#include "preload/threads/threads.h"
#include "preload/walk/walker.h"

/* A loop that has not made its own kind of wait for so long has been replaced by another. */
#define LOOP_GONE (60 * SECOND)

enum {
    FEW_CALLS = 8, /* after more, a host is not one that enters its script once and for all */
    /* So many waits of one rank show that they are a loop's. */
    PROOF = 8,
    PROOF_IN_CALL = 2 * PROOF,
};

static void name_service(struct thread *thread, void *context)
{
    struct walk *walk = &thread->walk;
    struct vm_heap heap;
    walk_reset(walk);
    for (const struct runtime *at = walk->runtimes; at < walk->runtimes + walk->runtime_count; at++)
        if (at->walker->find_heap && at->walker->find_heap(walk, at, *(uint64_t *)context, &heap))
            return;
}

/* A stall that only waited for a CPU has no sample to tell its service. */
static __attribute__((cold, noinline)) void report(struct thread *thread, uint64_t state,
                                                   bool is_withdrawn)
{
    struct stall_record record = {.time_ns = clock_now(),
                                  .is_withdrawn = is_withdrawn,
                                  .is_in_script = thread->entries.habits.is_in_script_loop};
    if (state && visit(name_service, &state))
        record.labels = thread->walk.labels;
    entries_report(thread, &record);
}

static void end(struct thread *thread, uint64_t state, bool is_withdrawn)
{
    if (!entries_end_if_short(&thread->entries))
        report(thread, state, is_withdrawn);
}

bool entering_call(enum entry_kind kind, uint64_t sp)
{
    if (!process_is_profiled())
        return false;
    struct thread *thread = threads_current_or_adopt(true);
    if (!thread || thread->busy)
        return false;
    struct entry_habits *habits = &thread->entries.habits;
    if (thread->entries.began_ns)
        end(thread, 0, true); /* a turn, or a call that was left unseen */
    habits->call_sp = sp;
    habits->waits_in_call = 0;
    habits->calls += habits->calls <= FEW_CALLS;
    entries_begin(thread, kind, sp);
    return true;
}

/* A host that switches stacks may return on another thread, or in another order. */
void entering_return(uint64_t sp, uint64_t state)
{
    struct thread *thread = current_thread;
    if (!thread || thread->entries.habits.call_sp != sp)
        return;
    if (process_is_profiled())
        end(thread, state, false);
    thread->entries.habits.call_sp = 0;
    thread->entries.habits.is_in_script_loop = false;
}

static void find_script(struct thread *thread, void *context)
{
    visit_walk(&thread->walk);
    *(bool *)context = thread->walk.activity != ACTIVITY_OUTSIDE;
}

static bool is_firm(struct noted_wait wait)
{
    return wait.kind == ENTRY_AFTER_EPOLL || wait.kind == ENTRY_AFTER_ACCEPT;
}

/* A wait in a call is a blocking one, unless the script is the program and runs the loop itself. */
static bool call_holds_loop(struct entry_habits *habits, struct noted_wait wait)
{
    habits->waits_in_call += wait.rank == WAIT_FOR_MANY ? PROOF_IN_CALL / 2 : 1;
    return wait.rank == WAIT_EPOLL ||
           (habits->calls <= FEW_CALLS && (is_firm(wait) || habits->waits_in_call > PROOF_IN_CALL));
}

/* Turns count in a thread whose calls no hook sees, and in a loop that is a script's. */
static bool counts_turns(struct thread *thread, struct noted_wait wait)
{
    struct entry_habits *habits = &thread->entries.habits;
    if (habits->is_in_script_loop)
        return true;
    if (habits->call_sp) {
        if ((habits->is_in_script_loop = call_holds_loop(habits, wait)))
            end(thread, 0, true);
    } else if (wait.rank >= habits->unexamined_rank) {
        habits->unexamined_rank = (uint8_t)(wait.rank + 1);
        visit(find_script, &habits->is_in_script_loop);
    }
    return habits->is_in_script_loop || !habits->calls;
}

/* The loop's wait is that of the highest rank, once it has recurred. Lower ones are then blocking
 * calls in its turns. */
static bool is_loops_own(struct entries *entries, struct noted_wait wait)
{
    struct entry_habits *habits = &entries->habits;
    bool is_same = wait.rank == habits->loop_rank || (wait.site && wait.site == habits->loop_site);
    if (!is_same && wait.rank < habits->loop_rank && habits->loop_waits >= PROOF &&
        (++habits->lower_waits < PROOF || clock_now() - entries->began_ns < LOOP_GONE))
        return false;
    if (!is_same) {
        habits->loop_rank = (uint8_t)wait.rank;
        habits->loop_waits = 0;
    }
    habits->loop_waits = is_firm(wait) ? PROOF : habits->loop_waits + (habits->loop_waits < PROOF);
    habits->loop_site = wait.site;
    habits->lower_waits = 0;
    return true;
}

bool entering_wait(struct noted_wait wait)
{
    if (!process.settings.stall_ms || !process_is_profiled())
        return false;
    /* A wait may be called in a signal handler. */
    struct thread *thread = threads_current_or_adopt(false);
    if (!thread || thread->busy || !counts_turns(thread, wait) ||
        !is_loops_own(&thread->entries, wait))
        return false;
    end(thread, 0, false);
    /* One wait makes no loop. */
    return thread->entries.habits.loop_waits > 1 || thread->entries.serial;
}

void entering_turn(enum entry_kind kind)
{
    struct thread *thread = current_thread;
    if (thread && process_is_profiled())
        entries_begin(thread, kind, UINT64_MAX);
}
