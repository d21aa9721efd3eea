/* The coroutines of one program that may exist now.
 *
 * A search of every VM finds them all, but takes time, so it is spread out and repeated only as
 * often as its budget allows. In between, the library's log tells of new ones. */
#pragma once

#include "agent/snapshot/machines.h"
#include "agent/source/await/birth_log.h"

enum {
    ROSTER_YOUNG = 4096
};

struct roster_entry {
    uint64_t state;
    uint64_t module;                   /* the start of its runtime's; 0 once it is gone */
    uint64_t birth;                    /* its number among the young, from 1; or 0 */
    uint64_t logged;                   /* its number among those that the log saw made; or 0 */
    uint32_t round;                    /* the search in which it was last heard of */
    uint64_t reads[MEMORY_LAST_READS]; /* that its last peek made; 0 for none */
    bool was_waiting;                  /* when a search last met it */
};

/* Zeroed, it is empty. */
struct roster {
    struct table *entries; /* by state; may be NULL */
    uint32_t lasting;      /* so many come first, which a search has met waiting */
    uint64_t births, logged;
    uint64_t young[ROSTER_YOUNG]; /* the states of the last, by their numbers */
    uint32_t round;               /* how many searches have ended */
    /* Of the coroutines that were new to a later search: those that the log had missed, and the
     * sum of the times between those searches and the ones before. */
    uint64_t missed, missed_ns;
    struct skynet skynet;

    /* Private. */
    uint32_t gone;
    struct machine_search search;
    bool has_gaps;  /* a list broke off in this search */
    uint64_t found; /* by this search, and new */
    uint64_t ended_ns, due_ns, cost_ns, least_rest_ns, eager_rest_ns;
    uint32_t settled_round; /* earlier searches may find what is older than the log */
    struct birth_log log;
    uint64_t logged_then; /* when the last search ended */
};

/* Before each poll, after process_update. So many rosters share the budget. */
void roster_update(struct roster *roster, struct process *process, size_t sharers);

/* The part of that which is quick, and moves no entry. */
void roster_read_log(struct roster *roster, struct process *process);

/* NULL if there is none. */
struct roster_entry *roster_find(const struct roster *roster, uint64_t state);

/* NULL if the entry is gone. */
const struct runtime *roster_runtime(const struct roster_entry *entry,
                                     const struct process *process);

/* As if it had just been born, so that polls choose it more often. */
void roster_make_young(struct roster *roster, struct roster_entry *entry);

void roster_drop(struct roster *roster, struct roster_entry *entry);
void roster_clear(struct roster *roster);
