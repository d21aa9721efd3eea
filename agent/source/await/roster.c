#include "agent/source/await/roster.h"

#include "collapse/base/table.h"
#include "preload/walk/walker.h"
#include "preload/wire/attach.h"
#include "preload/wire/births.h"
#include "preload/wire/clock.h"
#include "wire_version.h"

#define FIRST_SLICE (100 * MILLISECOND)
#define SLICE MILLISECOND
#define SHORTEST_REST (20 * MILLISECOND)
#define LONGEST_REST (10 * SECOND) /* unless the budget asks for more */

enum {
    REST_FACTOR = 500,       /* searches take one part in so many of the time */
    EAGER_REST_FACTOR = 100, /* while they are all that finds new coroutines */
    EARLY_ROUNDS = 2,        /* the second finds what came before the log began */
    LIST_TRIES = 3,
    LOG_BATCH = 512,
    EXTRA_SPACE = 8, /* from 5.3, a state's block begins with a word for the host */
};

struct update {
    struct roster *roster;
    struct process *process;
    const struct runtime *runtime;
};

static bool add(struct roster *roster, const struct runtime *runtime, uint64_t state)
{
    bool is_new;
    struct roster_entry *entry =
        table_value(roster->entries, table_add(roster->entries, &state, sizeof state, &is_new));
    bool was_gone = !is_new && !entry->module;
    roster->gone -= was_gone;
    *entry = (struct roster_entry){state, runtime->module.start, roster->round};
    return is_new || was_gone;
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

/* With one runtime, a poll finds out soon enough what is at the address. */
static void take_birth(const struct update *update, uint64_t block)
{
    const struct process *process = update->process;
    struct walk *walk = process_walk_state(update->process);
    uint64_t site;
    if (update->runtime) {
        add(update->roster, update->runtime, block + update->roster->extra_space);
        return;
    }
    for (const struct runtime *at = process->runtimes;
         at < process->runtimes + process->runtime_count; at++) {
        for (uint8_t space = 0; at->walker->coroutines && space <= EXTRA_SPACE;
             space += EXTRA_SPACE) {
            if (at->walker->coroutines->peek(walk, at, block + space, &site) == COROUTINE_GONE)
                continue;
            add(update->roster, at, block + space);
            update->roster->extra_space = space;
            update->roster->only_module = process->runtime_count == 1 ? at->module.start : 0;
            return;
        }
    }
}

static void take_entry(const struct update *update, uint64_t entry)
{
    struct roster *roster = update->roster;
    uint64_t block = entry & ((UINT64_C(1) << BIRTHS_LAP_SHIFT) - 1 - BIRTHS_FREED);
    uint32_t number = table_find(roster->entries, &block, sizeof block);
    if (!(entry & BIRTHS_FREED))
        take_birth(update, block);
    else if (number != TABLE_ABSENT)
        roster_drop(roster, table_value(roster->entries, number));
}

static uint64_t find_log(struct process *process)
{
    const struct loaded_module *library = modules_find(&process->modules, process->library);
    uint64_t address = library ? module_export(process->memory, &library->module, ATTACH_PORT) : 0;
    struct attach_port port;
    return address && memory_read_now(process->memory, address, &port, sizeof port) &&
                   port.version == WIRE_VERSION
               ? port.births
               : 0;
}

/* An entry that is numbered but not yet stored is waited for once. */
static void read_log(struct update *update)
{
    struct roster *roster = update->roster;
    struct process *process = update->process;
    uint64_t count, entries[LOG_BATCH];
    if (!memory_read_now(process->memory, roster->log, &count, sizeof count))
        return;
    if (count - roster->log_read > BIRTHS_KEPT)
        roster->log_read = count > BIRTHS_KEPT ? count - BIRTHS_KEPT : 0;
    while (roster->log_read < count) {
        uint64_t first = roster->log_read % BIRTHS_KEPT, size = count - roster->log_read;
        size = size < BIRTHS_KEPT - first ? size : BIRTHS_KEPT - first;
        size = size < LOG_BATCH ? size : LOG_BATCH;
        if (!memory_read_now(process->memory,
                             roster->log + offsetof(struct births, entries) + first * sizeof count,
                             entries, size * sizeof count))
            return;
        update->runtime =
            process->runtime_count == 1
                ? roster_runtime(&(struct roster_entry){.module = roster->only_module}, process)
                : NULL;
        for (uint64_t i = 0; i < size; i++, roster->log_read++) {
            bool is_there = !((entries[i] ^ births_lap(roster->log_read)) >> BIRTHS_LAP_SHIFT);
            if (is_there)
                take_entry(update, entries[i]);
            else if ((roster->log_was_stuck = !roster->log_was_stuck))
                return;
        }
    }
}

static void note_found(uint64_t state, void *context)
{
    const struct update *update = context;
    struct roster *roster = update->roster;
    if (add(roster, update->runtime, state) && roster->round >= EARLY_ROUNDS)
        roster->found++;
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
    for (uint32_t i = 0; i < table_count(old); i++) {
        const struct roster_entry *entry = table_value(old, i);
        if (entry->module && entry->round >= round)
            *(struct roster_entry *)table_value(
                roster->entries,
                table_add(roster->entries, &entry->state, sizeof entry->state, NULL)) = *entry;
    }
    table_free(old);
}

/* While the log is written, a search finds new coroutines only by overtaking it. */
static void end_search(struct roster *roster, size_t sharers)
{
    uint64_t now_ns = clock_now();
    bool is_logged = roster->log_read != roster->log_read_then;
    if (!is_logged) {
        roster->missed += roster->found;
        roster->missed_ns += roster->found * (now_ns - roster->ended_ns);
    }
    bool is_needed = !roster->log || (!is_logged && roster->found) || roster->round < EARLY_ROUNDS;
    uint64_t rest_ns = sharers * roster->cost_ns * (is_needed ? EAGER_REST_FACTOR : REST_FACTOR);
    roster->least_rest_ns = is_needed ? SHORTEST_REST : 2 * roster->least_rest_ns;
    roster->least_rest_ns =
        roster->least_rest_ns < LONGEST_REST ? roster->least_rest_ns : LONGEST_REST;
    roster->due_ns = now_ns + (rest_ns > roster->least_rest_ns ? rest_ns : roster->least_rest_ns);
    if (!roster->is_complete && (roster->has_gaps || !is_logged))
        roster->due_ns = now_ns + SHORTEST_REST + roster->cost_ns;
    if (!roster->has_gaps)
        keep_since(roster, roster->round);
    roster->round++;
    roster->is_complete = true;
    roster->has_gaps = false;
    roster->log_read_then = roster->log_read;
    roster->ended_ns = now_ns;
    roster->cost_ns = roster->found = 0;
}

void roster_update(struct roster *roster, struct process *process, size_t sharers)
{
    struct update update = {.roster = roster, .process = process};
    if (!roster->entries)
        roster->entries = table_new(sizeof(struct roster_entry));
    if (!roster->log && process->library)
        roster->log = find_log(process);
    if (!machines_are_possible(process))
        return;
    uint64_t now_ns = clock_now();
    skynet_find(&roster->skynet, process);
    if (roster->log)
        read_log(&update);
    if (roster->gone > table_count(roster->entries) / 2)
        keep_since(roster, 0);
    if (now_ns < roster->due_ns)
        return;
    uint64_t began_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
    bool is_through = machines_search(&roster->search, &roster->skynet, process,
                                      now_ns + (roster->is_complete ? SLICE : FIRST_SLICE),
                                      search_machine, &update);
    roster->cost_ns += clock_read(CLOCK_THREAD_CPUTIME_ID) - began_ns;
    if (is_through)
        end_search(roster, sharers);
}

void roster_clear(struct roster *roster)
{
    if (roster->entries)
        table_free(roster->entries);
    *roster = (struct roster){0};
}
