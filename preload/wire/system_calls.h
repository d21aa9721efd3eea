/* The system calls that luasamp makes a target make, in the library or in its C library.
 * Async-signal-safe. */
#pragma once

#include "preload/wire/filter.h"

enum call_purpose {
    CALLS_SAMPLING = 1 << 0,
    CALLS_JOINING = 1 << 1,   /* as the library starts */
    CALLS_LOADING = 1 << 2,   /* dlopen, and the steps of attaching */
    CALLS_BORROWING = 1 << 3, /* the way back from any function that the agent calls */
    CALLS_FORKING = 1 << 4,   /* for a heap snapshot */

    CALLS_INJECTING = CALLS_SAMPLING | CALLS_JOINING | CALLS_LOADING | CALLS_BORROWING,
};

struct system_call {
    const char *name; /* NULL after the last */
    uint32_t number;
    uint8_t needed_for, tried_for; /* purposes. For the latter it may fail */
    struct filter_word arguments[FILTER_ARGUMENTS];
};

/* A call has a row for each way in which it is made. */
extern const struct system_call system_calls[];

/* A call that stands in the way of those purposes under the filter, or NULL. */
const struct system_call *system_call_barred(const struct filter_program *program,
                                             unsigned purposes);
