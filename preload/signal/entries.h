/* Timing a thread's entries, for --stall: see preload/wire/entry.h. Called from the hooks, on that
 * thread, while the process is profiled. An entry that is short costs two readings of the coarse
 * clock and a few stores. */
#pragma once

#include "preload/wire/call.h"
#include "preload/wire/entry.h"

#include <stdbool.h>

/* How a thread enters script code: see preload/hooks/entering.c. */
struct entry_habits {
    uint64_t call_sp; /* of the outermost hooked call, or 0 */
    uint32_t calls, waits_in_call;
    bool is_in_script_loop;  /* its turns count, and the calls in them do not */
    uint8_t unexamined_rank; /* the lowest whose wait may yet turn out to be a script's */
    uint8_t loop_rank;
    uint32_t loop_waits, lower_waits;
    uint64_t loop_site;
};

/* Zeroed, it is ready. */
struct entries {
    uint64_t program; /* for which the slot was claimed */
    struct entry_slot *slot;
    uint64_t began_ns;      /* 0 between entries */
    volatile uint32_t open; /* its serial, or 0; the signal handler reads this */
    uint32_t serial;
    uint64_t limit_ns;
    uint64_t doubt_ns,
        lag_ns; /* the clock lags by up to twice the first, and lately by the second */
    int clock;
    struct entry_habits habits;

    /* The latest reading of the thread's usage, which stands for that at an entry's start. */
    uint64_t read_ns, reading_due_ns;
    struct call_usage usage;
    uint32_t busy_share; /* of the time before it, in 256ths */
    uint64_t began_cpu_ns;

    struct entry_slot spare; /* in place of one in the region, if those are all taken */
};

struct thread;

/* An entry that is still open is forgotten. */
void entries_begin(struct thread *thread, enum entry_kind kind, uint64_t sp);

/* Ends the open entry, if there is one and it is short. Otherwise entries_report must follow. */
bool entries_end_if_short(struct entries *entries);

/* Ends it, and sends the record if it was a stall. The caller has set labels and flags. */
void entries_report(struct thread *thread, struct stall_record *record);

/* As the thread ends. */
void entries_release(struct entries *entries);
