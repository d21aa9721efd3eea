#include "agent/source/await/roster.h"

#include "collapse/base/table.h"
#include "preload/walk/walker.h"
#include "preload/wire/births.h"
#include "preload/wire/clock.h"

#define FIRST_SLICE (100 * MILLISECOND)
#define SLICE MILLISECOND
#define SHORTEST_REST (20 * MILLISECOND)
#define LONGEST_REST (10 * SECOND) /* unless the budget asks for more */

enum {
    REST_FACTOR = 500,       /* searches take one part in so many of the time */
    EAGER_REST_FACTOR = 100, /* while they are all that finds new coroutines */
    LIST_TRIES = 3,
};

struct update {
    struct roster *roster;
    struct process *process;
    const struct runtime *runtime; /* that is being searched */
    struct table *sites;           /* of that search -> whether a coroutine there waits */
};

static struct roster_entry *place_of(struct table *entries, uint64_t state)
{
    return table_value(entries, table_add(entries, &state, sizeof state, NULL));
}

struct roster_entry *roster_find(const struct roster *roster, uint64_t state)
{
    uint32_t number = table_find(roster->entries, &state, sizeof state);
    return number == TABLE_ABSENT ? NULL : table_value(roster->entries, number);
}

static void revive(struct roster *roster, struct roster_entry *entry, uint64_t module,
                   uint64_t state)
{
    roster->gone -= entry->state && !entry->module;
    entry->state = state;
    entry->module = module;
    entry->round = roster->round;
}

void roster_make_young(struct roster *roster, struct roster_entry *entry)
{
    entry->birth = ++roster->births;
    entry->was_waiting = false;
    roster->young[entry->birth % ROSTER_YOUNG] = entry->state;
}

void roster_drop(struct roster *roster, struct roster_entry *entry)
{
    roster->gone += entry->module != 0;
    entry->module = 0;
}

const struct runtime *roster_runtime(const struct roster_entry *entry,
                                     const struct process *process)
{
    for (unsigned i = 0; i < process->runtime_count; i++)
        if (process->runtimes[i].module.start == entry->module &&
            process->runtimes[i].walker->coroutines)
            return &process->runtimes[i];
    return NULL;
}

/* Gives the runtime whose state is in the block, or NULL. If there is only one, a poll finds out
 * soon enough what is there. */
static const struct runtime *identify(struct process *process, uint64_t block, uint64_t *state)
{
    struct walk *walk = process_walk_state(process);
    for (const struct runtime *at = walk->runtimes; at < walk->runtimes + walk->runtime_count;
         at++) {
        const struct coroutine_reader *reader = at->walker->coroutines;
        if (!reader)
            continue;
        *state = reader->state_in(walk, at, block);
        if (walk->runtime_count == 1 || reader->peek(walk, at, *state, NULL) != COROUTINE_GONE)
            return at;
    }
    return NULL;
}

static void take_birth(uint64_t block, unsigned flags, void *context)
{
    const struct update *update = context;
    struct roster *roster = update->roster;
    if (block == BIRTHS_LATE_VM) {
        roster->settled_round = roster->round + 1 + roster->search.is_begun;
        uint64_t due_ns = roster->ended_ns + roster->eager_rest_ns;
        roster->due_ns = due_ns < roster->due_ns ? due_ns : roster->due_ns;
        return;
    }
    if (flags & BIRTHS_RESUMED) {
        struct roster_entry *known = roster_find(roster, block);
        if (known && known->module)
            roster_make_young(roster, known);
        return;
    }
    if (flags & BIRTHS_FREED) {
        struct roster_entry *known = roster_find(roster, block);
        if (known)
            roster_drop(roster, known);
        return;
    }
    uint64_t state;
    const struct runtime *runtime = identify(update->process, block, &state);
    if (!runtime)
        return;
    struct roster_entry *entry = place_of(roster->entries, state);
    revive(roster, entry, runtime->module.start, state);
    roster_make_young(roster, entry);
    entry->logged = ++roster->logged;
}

/* Not idle. Those that have yielded at one site are alike in that. */
static bool is_waiting(const struct update *update, uint64_t state)
{
    const struct runtime *runtime = update->runtime;
    const struct coroutine_reader *reader = runtime->walker->coroutines;
    struct walk *walk = process_walk_state(update->process);
    uint64_t site;
    bool is_new;
    if (reader->peek(walk, runtime, state, &site) != COROUTINE_WAITING)
        return false;
    bool *verdict =
        table_value(update->sites, table_add(update->sites, &site, sizeof site, &is_new));
    if (is_new)
        *verdict = reader->look(walk, runtime, state, false) == COROUTINE_WAITING;
    return *verdict;
}

static void note_found(uint64_t state, void *context)
{
    const struct update *update = context;
    const struct runtime *runtime = update->runtime;
    struct roster *roster = update->roster;
    struct roster_entry *entry = place_of(roster->entries, state);
    roster->found += !entry->module && roster->round && roster->round >= roster->settled_round;
    revive(roster, entry, runtime->module.start, state);
    entry->was_waiting = is_waiting(update, state);
}

static void search_machine(const struct runtime *runtime, uint64_t main_state, void *context)
{
    struct update *update = context;
    struct walk *walk = process_walk_state(update->process);
    bool is_whole = false;
    update->runtime = runtime;
    for (unsigned i = 0; !is_whole && i < LIST_TRIES; i++) {
        memory_begin(walk->memory, 0, 0);
        is_whole = runtime->walker->coroutines->each(walk, runtime, main_state, note_found, update);
        memory_end(walk->memory);
    }
    update->roster->has_gaps |= !is_whole;
}

static void keep_since(struct roster *roster, uint32_t round)
{
    struct table *old = roster->entries;
    roster->entries = table_new(sizeof(struct roster_entry));
    roster->gone = 0;
    for (int lasting = 1; lasting >= 0; lasting--) {
        roster->lasting = table_count(roster->entries);
        for (uint32_t i = 0; i < table_count(old); i++) {
            const struct roster_entry *entry = table_value(old, i);
            if (entry->module && entry->round >= round && entry->was_waiting == lasting)
                *place_of(roster->entries, entry->state) = *entry;
        }
    }
    table_free(old);
}

/* While the log is written, a search finds new coroutines only by overtaking it. */
static void end_search(struct roster *roster, size_t sharers)
{
    uint64_t now_ns = clock_now(),
             missed = roster->logged == roster->logged_then ? roster->found : 0;
    roster->missed += missed;
    roster->missed_ns += missed * (now_ns - roster->ended_ns);
    bool is_needed = !roster->log.address || missed || roster->has_gaps ||
                     roster->round + 1 < roster->settled_round;
    uint64_t rest_ns = sharers * roster->cost_ns * (is_needed ? EAGER_REST_FACTOR : REST_FACTOR);
    roster->eager_rest_ns =
        SHORTEST_REST + (roster->round ? sharers * EAGER_REST_FACTOR : 1) * roster->cost_ns;
    uint64_t least_ns = is_needed || !roster->round ? SHORTEST_REST : 2 * roster->least_rest_ns;
    roster->least_rest_ns = least_ns < LONGEST_REST ? least_ns : LONGEST_REST;
    roster->due_ns = now_ns + (rest_ns > roster->least_rest_ns ? rest_ns : roster->least_rest_ns);
    if (is_needed && !roster->round)
        roster->due_ns = now_ns + roster->eager_rest_ns;
    keep_since(roster, roster->has_gaps ? 0 : roster->round);
    roster->round++;
    roster->has_gaps = false;
    roster->logged_then = roster->logged;
    roster->ended_ns = now_ns;
    roster->cost_ns = roster->found = 0;
}

void roster_read_log(struct roster *roster, struct process *process)
{
    birth_log_read(&roster->log, process, take_birth,
                   &(struct update){.roster = roster, .process = process});
}

void roster_update(struct roster *roster, struct process *process, size_t sharers)
{
    struct update update = {.roster = roster, .process = process};
    uint64_t now_ns = clock_now();
    bool is_through = false;
    if (!roster->entries)
        roster->entries = table_new(sizeof(struct roster_entry));
    if (!machines_are_possible(process))
        return;
    skynet_find(&roster->skynet, process);
    if (now_ns >= roster->due_ns) {
        uint64_t began_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
        update.sites = table_new(sizeof(bool));
        is_through = machines_search(&roster->search, &roster->skynet, process,
                                     now_ns + (roster->round ? SLICE : FIRST_SLICE), search_machine,
                                     &update);
        table_free(update.sites);
        roster->cost_ns += clock_read(CLOCK_THREAD_CPUTIME_ID) - began_ns;
    }
    roster_read_log(roster, process);
    if (is_through)
        end_search(roster, sharers);
    else if (roster->gone > table_count(roster->entries) / 2)
        keep_since(roster, 0);
}

void roster_clear(struct roster *roster)
{
    if (roster->entries)
        table_free(roster->entries);
    *roster = (struct roster){0};
}
