#include "agent/inject/safe_point.h"

#include "collapse/base/table.h"
#include "preload/wire/clock.h"

#include <unistd.h>

#define SEARCH_TIME (1500 * MILLISECOND)
#define REST (200 * MICROSECOND)

enum {
    MIN_TRIES = 300 /* on a busy machine, however long they take */
};

static const char *const explanations[] = {
    [UNREACHED] = "its threads are blocked in calls that a stop would disturb",
    [JOB_STOPPED] = "it is stopped",
    [IN_LIBC] = "its threads stay inside libc, a callback from it or a signal handler",
    [IN_ALLOCATOR] = "its threads stay in code that may be its own malloc",
    [UNKNOWN_STACK] = "its stacks cannot be unwound",
    [SMALL_STACK] = "its threads run on small stacks",
    [LOADER_BUSY] = "one of its threads keeps the dynamic loader locked",
};

struct search {
    const struct inject_host *host;
    bool takes_locks;
    /* What not to disturb: a wait that was tried before, by thread and stack pointer; and with 0
     * for the latter a thread seen in a call that a stop cuts short, which it may be in when
     * running. */
    struct table *spared;
    struct stopped *stopped;
};

static bool is_spared(const struct search *search, pid_t tid, uint64_t sp)
{
    const uint64_t place[] = {(uint64_t)tid, sp};
    return table_find(search->spared, place, sizeof place) != TABLE_ABSENT;
}

static void spare(struct search *search, pid_t tid, uint64_t sp)
{
    const uint64_t place[] = {(uint64_t)tid, sp};
    table_add(search->spared, place, sizeof place, NULL);
}

static bool may_stop(struct search *search, struct thread *thread, bool is_blocked)
{
    struct thread_block block;
    if (!is_blocked)
        return !is_spared(search, thread->tid, 0);
    if (!thread_block(thread, &block) || block.call < 0)
        return false;
    if (!safe_stop_spares_call(thread->tid, block.call, block.arguments))
        spare(search, thread->tid, 0);
    return position_is_idle_wait(search->host, thread->tid, block.call, block.arguments,
                                 block.registers.value[CPU_IP]) &&
           !is_spared(search, thread->tid, block.registers.value[CPU_SP]);
}

static enum verdict try_thread(struct search *search, struct thread *thread, bool wants_blocked)
{
    struct thread_state state = {0};
    if (!thread_state(thread, &state) || state.state != (wants_blocked ? 'S' : 'R'))
        return state.state == 'T' ? JOB_STOPPED : UNREACHED;
    if (!may_stop(search, thread, wants_blocked) ||
        !position_stop(search->host, thread->tid, search->stopped))
        return UNREACHED;
    enum verdict verdict = (search->takes_locks ? position_judge : position_judge_for_system_calls)(
        search->host, search->stopped);
    if (verdict == SAFE)
        return SAFE;
    /* A wait that was over before the stop came deserves another try. */
    if (search->stopped->was_waiting)
        spare(search, thread->tid, search->stopped->state.registers.value[CPU_SP]);
    trace_detach(thread->tid, 0);
    return verdict;
}

/* Blocked threads come first: nothing is waiting for them. */
static enum verdict try_round(struct search *search, struct threads *threads)
{
    enum verdict worst = UNREACHED;
    threads_update(threads);
    const size_t count = threads->count;
    for (size_t i = 0; i < 2 * count; i++) {
        if (search->takes_locks && position_loader_is_locked(search->host))
            return LOADER_BUSY;
        enum verdict verdict =
            try_thread(search, threads->items[i < count ? i : i - count], i < count);
        if (verdict == SAFE)
            return SAFE;
        if (verdict > worst)
            worst = verdict;
    }
    return worst;
}

static bool find(const struct inject_host *host, bool takes_locks, struct threads *threads,
                 struct stopped *stopped, struct error *reason)
{
    struct search search = {host, takes_locks, table_new(0), stopped};
    enum verdict worst = UNREACHED, verdict = UNREACHED;
    uint64_t deadline = clock_now() + SEARCH_TIME;
    process_walk_state(host->process); /* starts libunwind before any thread is kept waiting */
    for (size_t tries = 0; tries < MIN_TRIES || clock_now() < deadline; tries += threads->count) {
        if (!process_update(host->process) || !inject_host_is_current(host))
            break;
        verdict = try_round(&search, threads);
        if (verdict == SAFE || verdict == JOB_STOPPED || !threads->count)
            break;
        if (verdict > worst)
            worst = verdict;
        usleep(REST / MICROSECOND);
    }
    table_free(search.spared);
    return verdict == SAFE || error_set(reason, "no safe point: %s",
                                        explanations[verdict == JOB_STOPPED ? verdict : worst]);
}

bool safe_point_find(const struct inject_host *host, struct threads *threads,
                     struct stopped *stopped, struct error *reason)
{
    return find(host, true, threads, stopped, reason);
}

bool safe_point_find_for_system_calls(const struct inject_host *host, struct threads *threads,
                                      struct stopped *stopped, struct error *reason)
{
    return find(host, false, threads, stopped, reason);
}
