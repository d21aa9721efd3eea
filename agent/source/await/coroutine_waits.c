/* A poll peeks at some of the roster, and reads the stacks of some that are waiting. Each choice
 * takes one at random from each of so many equal runs, so every stack stands for a known number of
 * coroutines, and for the time since the last poll. */
#include "agent/source/await/coroutine_waits.h"

#include "agent/observe/stack.h"
#include "agent/os/access.h"
#include "agent/os/proc.h"
#include "agent/session/samples.h"
#include "agent/snapshot/suspended.h"
#include "collapse/base/table.h"

#include <stdlib.h>
#include <string.h>

#define YOUTH (2 * SECOND) /* in which a process is likely to load its Lua */

enum {
    PATIENCE = 50, /* polls in a row that fail before we ask why */
    FEWEST_PEEKS = 16,
    MOST_PEEKS = 1024,
    FEWEST_LOOKS = 1,
    PEEK_SHARE = 3, /* peeks take one part in so many of a poll */
    MEMORY = 8,     /* polls, over which costs are averaged */
};

struct owed {
    double ns;
    uint64_t count;
};

struct sighting {
    const struct runtime *runtime;
    uint64_t state, site;
};

static void warn(void *context, const char *text)
{
    session_warn(((struct coroutine_waits *)context)->session, "%s", text);
}

void coroutine_waits_flush(struct coroutine_waits *waits)
{
    static union sample_buffer buffer;
    struct table *stacks = waits->stacks;
    for (uint32_t i = 0; stacks && i < table_count(stacks); i++) {
        const struct owed *owed = table_value(stacks, i);
        const struct sample *stack = table_key(stacks, i, NULL);
        struct sample *sample = memcpy(&buffer, stack, stack_size(stack));
        sample->kind = SAMPLE_SUSPENDED;
        sample->time_ns = waits->polled_ns;
        sample->span_ns = waits->polled_ns - waits->paid_ns;
        sample->weight = (uint64_t)(owed->ns / MICROSECOND + 0.5);
        sample->count = owed->count;
        samples_add(waits->session, waits->process->program, sample);
    }
    if (stacks)
        table_free(stacks);
    waits->stacks = NULL;
    waits->paid_ns = waits->polled_ns;
}

static void forget_idle_sites(struct coroutine_waits *waits)
{
    if (waits->idle_sites)
        table_free(waits->idle_sites);
    waits->idle_sites = NULL;
}

static void close_program(void *context)
{
    struct coroutine_waits *waits = context;
    coroutine_waits_flush(waits);
    waits->totals->missed += waits->roster.missed;
    waits->totals->missed_ns += waits->roster.missed_ns;
    roster_clear(&waits->roster);
    forget_idle_sites(waits);
}

void coroutine_waits_open(struct coroutine_waits *waits, struct session *session,
                          struct await_totals *totals, pid_t pid)
{
    *waits = (struct coroutine_waits){session, totals, pid, .peek_ns = 2 * MICROSECOND,
                                      .look_ns = 30 * MICROSECOND};
    waits->polled_ns = waits->paid_ns = clock_now();
    coroutine_waits_renew(waits);
}

void coroutine_waits_renew(struct coroutine_waits *waits)
{
    waits->opened_ns = waits->maps_due_ns = clock_now();
}

void coroutine_waits_close(void *state)
{
    struct coroutine_waits *waits = state;
    close_program(waits);
    process_close(waits->process);
}

static void credit(struct coroutine_waits *waits, const struct sample *stack, double ns)
{
    if (!waits->stacks)
        waits->stacks = table_new(sizeof(struct owed));
    struct owed *owed =
        table_value(waits->stacks, table_add(waits->stacks, stack, stack_size(stack), NULL));
    owed->ns += ns;
    owed->count++;
    waits->totals->sightings++;
}

static void look(struct coroutine_waits *waits, const struct sighting *seen, double ns)
{
    static union sample_buffer buffer;
    struct sample *sample = &buffer.sample;
    enum coroutine_state found = suspended_read(waits->process, &waits->roster.skynet,
                                                seen->runtime, seen->state, false, sample);
    uint64_t site = 0;
    if (found == COROUTINE_EXITED || found > COROUTINE_WAITING)
        seen->runtime->walker->coroutines->peek(process_walk_state(waits->process), seen->runtime,
                                                seen->state, &site);
    if (found == COROUTINE_EXITED && site == seen->site)
        return;
    if (found > COROUTINE_WAITING && site == seen->site) {
        waits->totals->idle_ns += (uint64_t)ns;
        if (!waits->idle_sites)
            waits->idle_sites = table_new(0);
        if (site)
            table_add(waits->idle_sites, &site, sizeof site, NULL);
        return;
    }
    if (found != COROUTINE_WAITING) {
        sample->depth = sample->flags = 0;
        stack_add_root(sample, stack_marker(waits->process->program, PROFILE_NOT_SAMPLED));
        waits->totals->moving_ns += (uint64_t)ns;
    }
    credit(waits, sample, ns);
}

/* Of `total` things, the one that stands for the `place`th of `count` equal runs. */
static uint32_t pick(uint32_t place, uint32_t count, uint32_t total)
{
    return count == total ? place : (uint32_t)((place + drand48()) * total / count) % total;
}

static uint32_t affordable(uint64_t allowance_ns, uint64_t cost_ns, uint32_t fewest, uint32_t most)
{
    uint64_t count = allowance_ns / (cost_ns + 1);
    count = count > fewest ? count : fewest;
    return count < most ? (uint32_t)count : most;
}

/* A first reading, or a wait for the CPU, takes far longer than the next will. */
static void note_cost(uint64_t *mean_ns, uint64_t began_ns, uint32_t count)
{
    uint64_t cost_ns = count ? (clock_now() - began_ns) / count : *mean_ns;
    cost_ns = cost_ns < 2 * *mean_ns ? cost_ns : 2 * *mean_ns;
    *mean_ns = (*mean_ns * (MEMORY - 1) + cost_ns) / MEMORY + 1;
}

/* Gives those that wait. Each that was peeked at stands for `ns`. */
static uint32_t peek_at(struct coroutine_waits *waits, uint32_t count, double ns,
                        struct sighting *waiting)
{
    struct roster *roster = &waits->roster;
    struct walk *walk = process_walk_state(waits->process);
    uint32_t found = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct roster_entry *entry =
            table_value(roster->entries, pick(i, count, table_count(roster->entries)));
        struct sighting seen = {roster_runtime(entry, waits->process), entry->state, 0};
        enum coroutine_state state =
            seen.runtime
                ? seen.runtime->walker->coroutines->peek(walk, seen.runtime, seen.state, &seen.site)
                : COROUTINE_GONE;
        if (state == COROUTINE_GONE)
            roster_drop(roster, entry);
        else if (state == COROUTINE_WAITING && waits->idle_sites &&
                 table_find(waits->idle_sites, &seen.site, sizeof seen.site) != TABLE_ABSENT)
            waits->totals->idle_ns += (uint64_t)ns;
        else if (state == COROUTINE_WAITING)
            waiting[found++] = seen;
    }
    return found;
}

static void sample_roster(struct coroutine_waits *waits, uint64_t span_ns, uint64_t allowance_ns)
{
    static struct sighting waiting[MOST_PEEKS];
    uint32_t total = table_count(waits->roster.entries);
    uint32_t peeks = affordable(allowance_ns / PEEK_SHARE, waits->peek_ns, FEWEST_PEEKS,
                                total < MOST_PEEKS ? total : MOST_PEEKS);
    double ns = (double)span_ns * total / peeks;
    uint64_t began_ns = clock_now();
    uint32_t found = peek_at(waits, peeks, ns, waiting);
    note_cost(&waits->peek_ns, began_ns, peeks);
    uint64_t spent_ns = peeks * waits->peek_ns;
    uint32_t looks = affordable(allowance_ns > spent_ns ? allowance_ns - spent_ns : 0,
                                waits->look_ns, FEWEST_LOOKS, found);
    began_ns = clock_now();
    for (uint32_t i = 0; i < looks; i++)
        look(waits, &waiting[pick(i, looks, found)], ns * found / looks);
    note_cost(&waits->look_ns, began_ns, looks);
}

/* Returns false if there is no point in trying again. */
static bool note_failure(struct coroutine_waits *waits)
{
    struct error error;
    if (waits->process ? process_has_ended(waits->process) : !proc_live_thread(waits->pid))
        return false;
    if (++waits->failures == PATIENCE && access_is_refused(waits->pid, &error))
        session_warn(waits->session, "the waits of coroutines are missing: %s", error.text);
    waits->polled_ns = clock_now();
    return true;
}

/* The maps are otherwise read once a second. */
static bool catch_up(struct coroutine_waits *waits)
{
    struct observer observer = {waits->session->resolver, &waits->session->options.settings, warn,
                                waits, close_program};
    uint64_t now_ns = clock_now();
    if (!waits->process &&
        !(waits->process = process_open(waits->pid, &observer, &(struct error){""})))
        return false;
    if (now_ns >= waits->maps_due_ns && now_ns - waits->opened_ns < YOUTH) {
        process_read_modules(waits->process);
        waits->maps_due_ns = now_ns + (now_ns - waits->opened_ns) / 2;
    }
    return process_update(waits->process);
}

bool coroutine_waits_poll(struct coroutine_waits *waits, size_t sharers)
{
    struct roster *roster = &waits->roster;
    if (!catch_up(waits))
        return note_failure(waits);
    waits->failures = 0;
    bool is_first = !roster->is_complete;
    roster_update(roster, waits->process, sharers);
    waits->totals->has_lua |= roster->is_complete;
    if (!roster->is_complete && machines_are_possible(waits->process))
        return true;
    /* Code may have been freed, and other code loaded in its place. */
    if (waits->idle_round != roster->round)
        forget_idle_sites(waits);
    waits->idle_round = roster->round;
    uint64_t now_ns = clock_now(), span_ns = now_ns - waits->polled_ns;
    uint64_t polls =
        1 + (is_first ? span_ns * waits->session->options.settings.frequency / SECOND : 0);
    waits->polled_ns = now_ns;
    /* The poll after the first search stands for all that it has held up. */
    if (table_count(roster->entries))
        sample_roster(waits, span_ns, AWAIT_ALLOWANCE * polls / sharers);
    return true;
}
