/* The modes of recording: what each measures, and what it is called everywhere. No other file
 * tests for a particular mode. */
#pragma once

#include "collapse/base/error.h"

/* What a weight of 1 is. */
enum unit {
    UNIT_SAMPLES,
    UNIT_MICROSECONDS,
    UNIT_BYTES,
    UNIT_OTHER, /* objects, events, or anything else that a pprof file names */
};

/* The kinds of sample. */
enum {
    MODE_COUNTS_CPU = 1,   /* a thread that runs */
    MODE_COUNTS_WAITS = 2, /* a thread that is blocked */
    MODE_COUNTS_ALLOCATIONS = 4,
    MODE_COUNTS_RELEASES = 8,   /* of those: a profile is then a level, and not a sum over time */
    MODE_COUNTS_SUSPENDED = 16, /* a coroutine that has yielded */
};

enum {
    MODES_AT_ONCE = 3 /* one of them, at most, measures time */
};

struct profile_mode {
    const char *name; /* for --mode */
    const char *help; /* follows the name in --help; may be "" */
    enum unit unit;
    unsigned counts;  /* MODE_COUNTS_ flags */
    bool shows_state; /* stacks get a root frame such as [running] or [blocked] */

    const char *title;      /* before "profile" */
    const char *weights;    /* as in "cannot add CPU samples to ..." */
    const char *amount;     /* after a total, as in "1.20 s off the CPU" */
    const char *when_empty; /* why there may be no samples; NULL if the CPU time must tell */

    const char *pprof_type;
    const char *pprof_count_type; /* of the objects behind bytes */
    struct {
        const char *series, *type;
        bool has_period;
    } push_api; /* Pyroscope's */
};

/* Ends with a row that has no name. The first is the default. */
extern const struct profile_mode modes[];

/* NULL, with the names in the error, if there is none. */
const struct profile_mode *mode_named(const char *name, struct error *error);

/* The first mode that counts these kinds of sample and no others; NULL if there is none. */
const struct profile_mode *mode_counting(unsigned counts);

/* The names as in "cpu, offcpu or wall", with each one's help if that is wanted. The caller frees
 * it. */
char *mode_list(bool with_help);
