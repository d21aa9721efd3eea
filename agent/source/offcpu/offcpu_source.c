#include "agent/source/offcpu/offcpu_source.h"

#include "agent/session/id_map.h"
#include "agent/session/polling.h"
#include "agent/source/offcpu/process_waits.h"
#include "preload/wire/clock.h"

#include <stdlib.h>
#include <string.h>

#define FLUSH_INTERVAL SECOND

struct poller {
    struct wakeup wakeup;
    struct waits_shared shared;
    struct id_map processes; /* of struct process_waits */
    uint64_t flushed_ns;
    unsigned short random[3];
};

static void flush(void *state)
{
    struct poller *poller = state;
    for (size_t i = 0; i < poller->processes.count; i++)
        process_waits_flush(poller->processes.items[i].value);
    poller->flushed_ns = clock_now();
    poller->shared.sightings = 0;
}

/* At uneven intervals, so that polls cannot fall into step with the program. */
static void schedule(struct poller *poller)
{
    uint64_t interval_ns = poller->shared.interval_ns, now_ns = clock_now();
    uint64_t wait_ns = (uint64_t)((0.5 + erand48(poller->random)) * (double)interval_ns);
    uint64_t due_ns = poller->wakeup.due_ns + wait_ns;
    poller->wakeup.due_ns = due_ns > now_ns ? due_ns : now_ns + wait_ns;
}

static void poll_all(void *state)
{
    struct poller *poller = state;
    poller->shared.polls++;
    poller->shared.lateness_ns += clock_now() - poller->wakeup.due_ns;
    for (size_t i = poller->processes.count; i-- > 0;)
        if (!process_waits_poll(poller->processes.items[i].value))
            id_map_remove_at(&poller->processes, i);
    uint64_t most = poller->shared.options->max_samples;
    if (clock_now() - poller->flushed_ns >= FLUSH_INTERVAL ||
        (most && poller->wakeup.session->totals.observations + poller->shared.sightings >= most))
        flush(poller);
    schedule(poller);
}

static void follow(void *state, pid_t pid)
{
    struct poller *poller = state;
    if (id_map_find(&poller->processes, (uint64_t)pid))
        return;
    process_waits_open(id_map_add(&poller->processes, (uint64_t)pid, sizeof(struct process_waits)),
                       &poller->shared, pid);
    if (poller->processes.count == 1)
        poller->wakeup.due_ns = clock_now();
}

static bool is_live(void *state)
{
    struct poller *poller = state;
    return poller->processes.count > 0;
}

static void close_poller(void *state)
{
    struct poller *poller = state;
    id_map_clear(&poller->processes);
    wait_summary_remark(poller->wakeup.session, &poller->shared);
}

void offcpu_source_add(struct session *session)
{
    static const struct source_calls calls = {.poll = poll_all,
                                              .follow = follow,
                                              .flush = flush,
                                              .is_live = is_live,
                                              .close = close_poller};
    const struct options *options = &session->options;
    struct poller *poller = session_add_source(session, &calls, sizeof *poller);
    poller->processes.release = process_waits_close;
    poller->shared.session = session;
    poller->shared.options = options;
    poller->shared.interval_ns = SECOND / options->settings.frequency;
    poller->flushed_ns = clock_now();
    memcpy(poller->random, &poller->flushed_ns, sizeof poller->random);
    /* The ptrace engine may hold a thread stopped, and must not be preempted sooner meanwhile. */
    if (!(options->mode->counts & MODE_COUNTS_CPU))
        polling_ask_for_short_slices();
}
