/* The coroutines of one program that may exist now.
 *
 * A search of every VM finds them all, but takes time, so it is spread out and repeated only as
 * often as its budget allows. In between, the library's log tells of new ones. */
#pragma once

#include "agent/snapshot/machines.h"

struct roster_entry {
    uint64_t state;
    uint64_t module; /* the start of its runtime's; 0 once it is gone */
    uint32_t round;  /* the search in which it was last heard of */
};

/* Zeroed, it is empty. */
struct roster {
    struct table *entries; /* by state; may be NULL */
    uint32_t gone;         /* of those */
    bool is_complete;      /* a search has ended */
    /* Of the coroutines that were new to a later search: those that the log had missed, and the
     * sum of the times between those searches and the ones before. */
    uint64_t missed, missed_ns;
    struct skynet skynet;

    /* Private. */
    struct machine_search search;
    uint32_t round;
    bool has_gaps;  /* a list broke off in this search */
    uint64_t found; /* by this search, and new */
    uint64_t ended_ns, due_ns, cost_ns, least_rest_ns;
    uint64_t log;                     /* its address */
    uint64_t log_read, log_read_then; /* the next number; and that after the last search */
    bool log_was_stuck;
    uint64_t only_module; /* of the one runtime, once a birth has shown where its states begin */
    uint8_t extra_space;
};

/* Before each poll, after process_update. So many rosters share the budget. */
void roster_update(struct roster *roster, struct process *process, size_t sharers);

/* NULL if the entry is gone. */
const struct runtime *roster_runtime(const struct roster_entry *entry,
                                     const struct process *process);

void roster_drop(struct roster *roster, struct roster_entry *entry);
void roster_clear(struct roster *roster);
