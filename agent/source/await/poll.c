/* A poll peeks at some of the roster, and reads the stacks of some of those that are waiting. Each
 * stands for a known number of coroutines, and for the time since the last poll. */
#include "agent/source/await/poll.h"

#include "agent/observe/stack.h"
#include "agent/snapshot/suspended.h"
#include "agent/source/await/choice.h"
#include "collapse/base/table.h"

#define HOLDUP (50 * MICROSECOND)
#define RARE 0.25 /* of peeks */
#define VERY_RARE 0.01
#define HEAVY 32 /* coroutines, that one stands for */

enum {
    FEWEST_PEEKS = 12,
    MOST_PEEKS = 256,
    FEWEST_LOOKS = 1,
    MOST_TRIES = 3,
    LONG_MEMORY = 32,
    FEW_BIRTHS = 16,
    PEEK_SHARE = 3, /* peeks take one part in so many of a poll */
    MEMORY = 8,     /* polls, over which costs are averaged */
};

static void credit(struct coroutine_waits *waits, const struct sample *stack, double ns)
{
    if (!waits->stacks)
        waits->stacks = table_new(sizeof(struct await_owed));
    struct await_owed *owed =
        table_value(waits->stacks, table_add(waits->stacks, stack, stack_size(stack), NULL));
    owed->ns += ns;
    owed->squares += ns * ns;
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

/* True if it waits. */
static bool look(struct coroutine_waits *waits, const struct roster_entry *entry, uint64_t site,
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
        return false;
    }
    if (found != COROUTINE_WAITING) {
        sample->depth = sample->flags = 0;
        stack_add_root(sample, stack_marker(waits->process->program, PROFILE_NOT_SAMPLED));
        waits->totals->moving_ns += (uint64_t)ns;
    }
    credit(waits, sample, ns);
    return found == COROUTINE_WAITING;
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

/* A peek's reads depend on each other, but are mostly those of the last. So one system call can
 * make them for all. */
static void copy_for_peeks(struct memory *memory, const struct choice *chosen, uint32_t count)
{
    static uint64_t addresses[MOST_PEEKS * (1 + MEMORY_LAST_READS)];
    uint64_t *next = addresses;
    for (const struct choice *at = chosen; at < chosen + count; at++) {
        *next++ = at->entry->module ? at->entry->state : 0;
        for (unsigned i = 0; i < MEMORY_LAST_READS; i++)
            *next++ = at->entry->module ? at->entry->reads[i] : 0;
    }
    memory_begin_at(memory, addresses, (size_t)(next - addresses));
    memory_take_last_reads(memory, addresses);
}

/* Keeps those that wait, with their sites, and returns how many. */
static uint32_t keep_waiting(struct coroutine_waits *waits, struct choice *chosen, uint32_t count,
                             uint64_t span_ns, uint64_t *sites)
{
    struct memory *memory = waits->process->memory;
    uint32_t kept = 0;
    copy_for_peeks(memory, chosen, count);
    for (const struct choice *at = chosen; at < chosen + count; at++) {
        sites[kept] = 0;
        enum coroutine_state state =
            peek(waits, at->entry, waits->idle_sites ? &sites[kept] : NULL);
        memory_take_last_reads(memory, at->entry->reads);
        if (state == COROUTINE_GONE)
            roster_drop(&waits->roster, at->entry);
        else if (state == COROUTINE_WAITING && waits->idle_sites &&
                 table_find(waits->idle_sites, &sites[kept], sizeof *sites) != TABLE_ABSENT)
            waits->totals->idle_ns += (uint64_t)(at->weight * (double)span_ns);
        else if (state == COROUTINE_WAITING)
            chosen[kept++] = *at;
    }
    memory_end(memory);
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
    uint64_t idle_ns = waits->totals->idle_ns, births, logged;
    uint32_t found, kept = 0;
    for (unsigned tries = 1;; tries++) {
        uint64_t began_ns = read_births(waits);
        births = roster->births;
        logged = roster->logged;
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
        kept += chosen[i].entry->logged <= logged;
    }
    return kept;
}

void poll_roster(struct coroutine_waits *waits, uint64_t span_ns, uint64_t allowance_ns)
{
    static struct choice chosen[MOST_PEEKS];
    static uint64_t sites[MOST_PEEKS];
    uint64_t began_ns = clock_now();
    uint32_t peeks =
        table_count(waits->roster.entries) <= AWAIT_FEW
            ? AWAIT_FEW
            : affordable(waits->hit_rate < VERY_RARE ? allowance_ns : allowance_ns / PEEK_SHARE,
                         waits->peek_ns, FEWEST_PEEKS, MOST_PEEKS);
    uint32_t looks = 0, found = find_waiting(waits, peeks, span_ns, chosen, sites);
    uint64_t spent_ns = clock_now() - began_ns;
    choice_thin(chosen, found,
                affordable(allowance_ns > spent_ns ? allowance_ns - spent_ns : 0, waits->look_ns,
                           FEWEST_LOOKS, MOST_PEEKS));
    began_ns = clock_now();
    for (uint32_t i = 0; i < found; i++) {
        if (chosen[i].weight <= 0 || !chosen[i].entry->module)
            continue;
        looks++;
        /* Among many idle ones, one that has waited is likely to wait again. */
        if (look(waits, chosen[i].entry, sites[i], chosen[i].weight * (double)span_ns) &&
            chosen[i].weight > HEAVY && waits->hit_rate < RARE)
            roster_make_young(&waits->roster, chosen[i].entry);
    }
    note_cost(&waits->look_ns, began_ns, looks);
    waits->hit_rate += ((double)found / peeks - waits->hit_rate) / LONG_MEMORY;
}
