/* A poll peeks at some of the roster, and reads the stacks of some of those that are waiting. Each
 * stands for a known number of coroutines, and for the time since the last poll. */
#include "agent/source/await/coroutine_waits.h"

#include "agent/observe/stack.h"
#include "agent/os/access.h"
#include "agent/os/proc.h"
#include "agent/session/samples.h"
#include "agent/snapshot/suspended.h"
#include "agent/source/await/choice.h"
#include "collapse/base/table.h"

#include <string.h>

#define HOLDUP (50 * MICROSECOND)
#define YOUTH (2 * SECOND) /* in which a process is likely to load its Lua */

enum {
    PATIENCE = 50, /* polls in a row that fail before we ask why */
    FEWEST_PEEKS = 12,
    MOST_PEEKS = 1024,
    FEWEST_LOOKS = 1,
    MOST_TRIES = 3,
    MOST_PARTS = 256,
    FEW_BIRTHS = 16,
    PEEK_SHARE = 3, /* peeks take one part in so many of a poll */
    MEMORY = 8,     /* polls, over which costs are averaged */
};

struct owed {
    double ns, squares;
    uint64_t count;
};

static void warn(void *context, const char *text)
{
    session_warn(((struct coroutine_waits *)context)->session, "%s", text);
}

/* Sightings of uneven weight tell less. Gives their worth, by Kish's formula. */
static double worth_of_one(const struct table *stacks)
{
    struct owed all = {0};
    for (uint32_t i = 0; i < table_count(stacks); i++) {
        const struct owed *owed = table_value(stacks, i);
        all =
            (struct owed){all.ns + owed->ns, all.squares + owed->squares, all.count + owed->count};
    }
    return all.squares > 0 ? all.ns * all.ns / all.squares / (double)all.count : 1;
}

void coroutine_waits_flush(struct coroutine_waits *waits)
{
    static union sample_buffer buffer;
    struct table *stacks = waits->stacks;
    double worth = stacks ? worth_of_one(stacks) : 1, carried = 0.5;
    for (uint32_t i = 0; stacks && i < table_count(stacks); i++) {
        const struct owed *owed = table_value(stacks, i);
        const struct sample *stack = table_key(stacks, i, NULL);
        struct sample *sample = memcpy(&buffer, stack, stack_size(stack));
        sample->kind = SAMPLE_SUSPENDED;
        sample->time_ns = waits->polled_ns;
        sample->span_ns = waits->polled_ns - waits->paid_ns;
        sample->weight = (uint64_t)(owed->ns / MICROSECOND + 0.5);
        carried += (double)owed->count * worth;
        sample->count = (uint64_t)carried;
        carried -= (double)sample->count;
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
    owed->squares += ns * ns;
    owed->count++;
    waits->totals->sightings++;
}

static enum coroutine_state peek(struct coroutine_waits *waits, const struct roster_entry *entry,
                                 uint64_t *site)
{
    const struct runtime *runtime = roster_runtime(entry, waits->process);
    return runtime ? runtime->walker->coroutines->peek(process_walk_state(waits->process), runtime,
                                                       entry->state, site)
                   : COROUTINE_GONE;
}

/* Whether a coroutine that is idle, or has exited, was so already when it was seen at that site.
 * Sites cost more reads, and are taken only once such a one has been met. */
static bool has_stayed(struct coroutine_waits *waits, const struct roster_entry *entry,
                       uint64_t site, bool is_idle)
{
    uint64_t now = 0;
    if (peek(waits, entry, &now) != COROUTINE_WAITING || (site && site != now))
        return false;
    if (!waits->idle_sites)
        waits->idle_sites = table_new(0);
    if (now && is_idle)
        table_add(waits->idle_sites, &now, sizeof now, NULL);
    return true;
}

static void look(struct coroutine_waits *waits, const struct roster_entry *entry, uint64_t site,
                 double ns)
{
    static union sample_buffer buffer;
    struct sample *sample = &buffer.sample;
    enum coroutine_state found =
        suspended_read(waits->process, &waits->roster.skynet, roster_runtime(entry, waits->process),
                       entry->state, false, sample);
    bool is_idle = found > COROUTINE_WAITING;
    if ((is_idle || found == COROUTINE_EXITED) && has_stayed(waits, entry, site, is_idle)) {
        waits->totals->idle_ns += is_idle ? (uint64_t)ns : 0;
        return;
    }
    if (found != COROUTINE_WAITING) {
        sample->depth = sample->flags = 0;
        stack_add_root(sample, stack_marker(waits->process->program, PROFILE_NOT_SAMPLED));
        waits->totals->moving_ns += (uint64_t)ns;
    }
    credit(waits, sample, ns);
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

/* Keeps those that wait, with their sites, and returns how many. */
static uint32_t keep_waiting(struct coroutine_waits *waits, struct choice *chosen, uint32_t count,
                             uint64_t span_ns, uint64_t *sites)
{
    uint32_t kept = 0;
    for (const struct choice *at = chosen; at < chosen + count; at++) {
        sites[kept] = 0;
        enum coroutine_state state =
            peek(waits, at->entry, waits->idle_sites ? &sites[kept] : NULL);
        if (state == COROUTINE_GONE)
            roster_drop(&waits->roster, at->entry);
        else if (state == COROUTINE_WAITING && waits->idle_sites &&
                 table_find(waits->idle_sites, &sites[kept], sizeof *sites) != TABLE_ABSENT)
            waits->totals->idle_ns += (uint64_t)(at->weight * (double)span_ns);
        else if (state == COROUTINE_WAITING)
            chosen[kept++] = *at;
    }
    return kept;
}

/* Taking in many takes a while, in which there are more. Gives the moment of the last reading. */
static uint64_t read_births(struct coroutine_waits *waits)
{
    struct roster *roster = &waits->roster;
    uint64_t read_ns = clock_now(), known = 0;
    for (unsigned i = 0; i < MOST_TRIES && roster->births > known + (i ? FEW_BIRTHS : 0); i++) {
        read_ns = clock_now();
        known = roster->births;
        roster_read_log(roster, waits->process);
    }
    return read_ns;
}

/* The poll stands for the moment at which the log was read. A coroutine that has since been made in
 * the place of an old one would get the weight of the old. If we were held up, the young may have
 * ended, and we begin again. */
static uint32_t find_waiting(struct coroutine_waits *waits, uint32_t most, uint64_t span_ns,
                             struct choice *chosen, uint64_t *sites)
{
    struct roster *roster = &waits->roster;
    uint64_t idle_ns = waits->totals->idle_ns, births;
    uint32_t found, kept = 0;
    for (unsigned tries = 1;; tries++) {
        uint64_t began_ns = read_births(waits);
        births = roster->births;
        uint32_t peeks = choice_from_roster(roster, most, chosen);
        found = keep_waiting(waits, chosen, peeks, span_ns, sites);
        bool was_held_up = clock_now() - began_ns > HOLDUP + 2 * peeks * waits->peek_ns;
        note_cost(&waits->peek_ns, began_ns, peeks);
        if (births)
            roster_read_log(roster, waits->process);
        if (roster->births == births || !was_held_up || tries == MOST_TRIES)
            break;
        waits->totals->idle_ns = idle_ns;
    }
    for (uint32_t i = 0; i < found; i++) {
        sites[kept] = sites[i];
        chosen[kept] = chosen[i];
        kept += chosen[i].entry->birth <= births;
    }
    return kept;
}

static void sample_roster(struct coroutine_waits *waits, uint64_t span_ns, uint64_t allowance_ns)
{
    static struct choice chosen[MOST_PEEKS];
    static uint64_t sites[MOST_PEEKS];
    uint64_t began_ns = clock_now();
    uint32_t peeks =
        table_count(waits->roster.entries) <= AWAIT_FEW
            ? AWAIT_FEW
            : affordable(allowance_ns / PEEK_SHARE, waits->peek_ns, FEWEST_PEEKS, MOST_PEEKS);
    uint32_t looks = 0, found = find_waiting(waits, peeks, span_ns, chosen, sites);
    uint64_t spent_ns = clock_now() - began_ns;
    choice_thin(chosen, found,
                affordable(allowance_ns > spent_ns ? allowance_ns - spent_ns : 0, waits->look_ns,
                           FEWEST_LOOKS, MOST_PEEKS));
    began_ns = clock_now();
    for (uint32_t i = 0; i < found; i++) {
        if (chosen[i].weight > 0 && chosen[i].entry->module) {
            look(waits, chosen[i].entry, sites[i], chosen[i].weight * (double)span_ns);
            looks++;
        }
    }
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

bool coroutine_waits_poll(struct coroutine_waits *waits, size_t sharers, unsigned batch)
{
    struct roster *roster = &waits->roster;
    if (!catch_up(waits))
        return note_failure(waits);
    waits->failures = 0;
    bool is_first = !roster->round;
    roster_update(roster, waits->process, sharers);
    waits->totals->has_lua |= roster->round != 0;
    if (!roster->round && machines_are_possible(waits->process))
        return true;
    /* Code may have been freed, and other code loaded in its place. */
    if (waits->idle_round != roster->round)
        forget_idle_sites(waits);
    waits->idle_round = roster->round;
    uint64_t now_ns = clock_now(), span_ns = now_ns - waits->polled_ns;
    uint64_t polls =
        batch + (is_first ? span_ns * waits->session->options.settings.frequency / SECOND : 0);
    waits->polled_ns = now_ns;
    /* The poll after the first search stands for all that it has held up. */
    waits->totals->has_many |= table_count(roster->entries) > AWAIT_FEW;
    /* In parts, so that a stack is read soon after the peek that has chosen it. */
    polls = polls < MOST_PARTS ? polls : MOST_PARTS;
    for (uint64_t part = 0; part < polls && table_count(roster->entries); part++)
        sample_roster(waits, span_ns / polls, AWAIT_ALLOWANCE / sharers);
    return true;
}
