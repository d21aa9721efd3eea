#include "agent/source/await/await_source.h"

#include "agent/session/id_map.h"
#include "agent/session/polling.h"
#include "agent/source/await/coroutine_waits.h"
#include "collapse/model/weight.h"
#include "preload/wire/clock.h"

#include <math.h>
#include <stdlib.h>

#define FLUSH_INTERVAL SECOND
#define OVERRUN 1.25 /* of the allowance, which is borne */

enum {
    MEMORY = 64, /* polls, over which their cost is averaged */
    BATCH = 4,
};

struct poller {
    struct wakeup wakeup;
    struct id_map processes; /* of struct coroutine_waits */
    struct await_totals totals;
    uint64_t flushed_ns, polls, lateness_ns;
    uint64_t period_ns, polled_ns;
    double cost; /* of a period lately, in allowances */
};

static void flush(void *state)
{
    struct poller *poller = state;
    for (size_t i = 0; i < poller->processes.count; i++)
        coroutine_waits_flush(poller->processes.items[i].value);
    poller->flushed_ns = clock_now();
    poller->totals.sightings = 0;
}

/* At uneven intervals, so that polls cannot fall into step with the program. Even the smallest poll
 * of many processes may overrun the allowance. Intervals then grow, but only slowly: one that
 * depended on what the last poll had found would bend the shares. */
static void schedule(struct poller *poller, uint64_t cost_ns)
{
    uint64_t now_ns = clock_now();
    double periods = fmax(1, (double)(now_ns - poller->polled_ns) / (double)poller->period_ns);
    double cost = fmin((double)cost_ns / periods / AWAIT_ALLOWANCE, 4 * fmax(1, poller->cost));
    poller->cost += (cost - poller->cost) / MEMORY;
    poller->period_ns = (uint64_t)(SECOND * fmax(1, poller->cost / OVERRUN) /
                                   poller->wakeup.session->options.settings.frequency);
    /* Among many coroutines, several polls in a row learn as much, and wake us only once. */
    periods = (0.5 + drand48()) * (poller->totals.has_many ? BATCH : 1);
    poller->totals.has_many = false;
    poller->polled_ns = now_ns;
    poller->wakeup.due_ns = now_ns + (uint64_t)(periods * (double)poller->period_ns);
}

static void poll_processes(void *state)
{
    struct poller *poller = state;
    for (size_t i = poller->processes.count; i-- > 0;)
        if (!coroutine_waits_poll(poller->processes.items[i].value, poller->processes.count,
                                  poller->period_ns))
            id_map_remove_at(&poller->processes, i);
}

/* A period has the waits of just its own time, however long this takes. */
static void catch_up(void *state)
{
    ((struct poller *)state)->wakeup.session->cut_ns = clock_now();
    poll_processes(state);
    flush(state);
}

static void finish(void *state)
{
    struct session *session = ((struct poller *)state)->wakeup.session;
    if ((session->cut_ns = session->totals.ended_ns))
        poll_processes(state);
}

static void poll_all(void *state)
{
    struct poller *poller = state;
    const struct session *session = poller->wakeup.session;
    uint64_t most = session->options.max_samples, began_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
    poller->polls++;
    poller->lateness_ns += clock_now() - poller->wakeup.due_ns;
    poll_processes(poller);
    schedule(poller, clock_read(CLOCK_THREAD_CPUTIME_ID) - began_ns);
    if (clock_now() - poller->flushed_ns >= FLUSH_INTERVAL ||
        (most && session->totals.observations + poller->totals.sightings >= most))
        flush(poller);
}

static void follow(void *state, pid_t pid)
{
    struct poller *poller = state;
    struct coroutine_waits *waits = id_map_find(&poller->processes, (uint64_t)pid);
    if (waits)
        coroutine_waits_renew(waits);
    else
        coroutine_waits_open(id_map_add(&poller->processes, (uint64_t)pid, sizeof *waits),
                             poller->wakeup.session, &poller->totals, pid);
    if (poller->processes.count == 1)
        poller->wakeup.due_ns = clock_now();
}

static bool is_live(void *state)
{
    return ((struct poller *)state)->processes.count > 0;
}

static struct weight_text time_text(const struct session *session, uint64_t ns)
{
    return weight_rounded(session->profiles[0], ns / MICROSECOND);
}

static void remark(struct session *session, const struct await_totals *totals)
{
    uint64_t notable_ns = session->totals.weight * MICROSECOND / 100;
    if (!totals->has_lua)
        session_remark(session, "no process had a Lua whose coroutines can be read");
    if (totals->idle_ns)
        session_remark(session, "%s of idle coroutines in pools is left out",
                       time_text(session, totals->idle_ns).text);
    if (totals->moving_ns > notable_ns)
        session_remark(session, "%s is [not sampled]: those waits ended while they were being read",
                       time_text(session, totals->moving_ns).text);
    if (totals->missed_ns > notable_ns)
        session_warn(session,
                     "new coroutines were found only by searching the heap, about every %s, so "
                     "their first waits are missing. A program that `luasamp record --mode await` "
                     "starts or injects into tells of each at once",
                     time_text(session, totals->missed_ns / totals->missed).text);
}

static void close_poller(void *state)
{
    struct poller *poller = state;
    id_map_clear(&poller->processes);
    remark(poller->wakeup.session, &poller->totals);
    polling_remark_lateness(poller->wakeup.session, poller->polls, poller->lateness_ns, "waits");
}

void await_source_add(struct session *session)
{
    static const struct source_calls calls = {.poll = poll_all,
                                              .follow = follow,
                                              .prepare = finish,
                                              .flush = catch_up,
                                              .is_live = is_live,
                                              .close = close_poller};
    struct poller *poller = session_add_source(session, &calls, sizeof *poller);
    poller->processes.release = coroutine_waits_close;
    poller->period_ns = SECOND / session->options.settings.frequency;
    poller->flushed_ns = poller->polled_ns = clock_now();
    polling_ask_for_short_slices();
    srand48((long)poller->flushed_ns);
}
