/* What the user asked for, on the command line or in LUASAMP_ variables. option_table.c has a row
 * for each option. */
#pragma once

#include "collapse/model/filter.h"
#include "collapse/model/labels.h"
#include "collapse/model/mode.h"
#include "collapse/model/moment.h"
#include "collapse/write/text.h"
#include "collapse/write/write.h"
#include "preload/wire/settings.h"

#include <sys/types.h>

enum engine {
    ENGINE_AUTO,
    ENGINE_SIGNAL,
    ENGINE_PTRACE,
};

enum {
    OPTIONS_MAX_LABELS = 32,
    OPTIONS_MAX_BOUNDS = 4,
};

struct options {
    struct settings settings;
    const struct profile_mode *mode; /* the one that measures time, or else the first */
    const struct profile_mode *more_modes[MODES_AT_ONCE]; /* up to a NULL */
    enum engine engine;

    pid_t pid;         /* -p, or 0 */
    char **command;    /* after --, or NULL */
    bool all_children; /* --children was given; with -p the default is those of one executable */
    bool trusts_seccomp;

    const char *output;          /* with %p and %t still in it; NULL for the default */
    const struct format *format; /* NULL to go by the extension */
    uint64_t limit;
    uint64_t duration_ns, max_samples, every_ns; /* 0 for none */
    struct {
        uint64_t age_ns, bytes; /* 0 for no limit */
    } keep;
    const char *push;
    const char *labels[OPTIONS_MAX_LABELS];
    size_t label_count;

    uint32_t tid;        /* 0 for all */
    int32_t cpu;         /* -1 for all */
    const char *service; /* `where` has this condition too */
    struct labels_where where;
    struct labels_by by;

    bool kernel, user, delimited;
    uint32_t alloc_interval; /* the settings have it only in a memory profile */
    uint64_t min_us;
    bool distribution;
    bool to_stdout, quiet, verbose, help;
    const char *refused; /* the name of an option of record that this command cannot honour */

    bool coroutines, json; /* of dump */

    /* Of report and diff. */
    char **files;
    int file_count;
    const char *mode_name; /* unchecked, since it may be a type in a pprof file; or NULL */
    struct filter filter;  /* for filter_free */
    struct {
        struct moment moment;
        bool is_end;
    } bounds[OPTIONS_MAX_BOUNDS]; /* --from and --to, in the order given */
    size_t bound_count;
    struct text_options text;
    bool has_top, skips_malformed, source, lists_stalls;
    const char *source_root;
};

/* Who takes an option. */
enum {
    FOR_RECORD = 1 << 0,
    FOR_SIDECAR = 1 << 1, /* as a variable */
    FOR_TOP = 1 << 2,
    FOR_LATENCY = 1 << 3,
    FOR_DUMP = 1 << 4,
    FOR_DOCTOR = 1 << 5,
    FOR_REPORT = 1 << 6,
    FOR_DIFF = 1 << 7,
    FOR_HEAP = 1 << 8,
    FOR_JIT = 1 << 9,

    FOR_SAMPLING = FOR_RECORD | FOR_SIDECAR | FOR_TOP | FOR_LATENCY,
    FOR_SESSIONS = FOR_SAMPLING | FOR_JIT, /* that one takes only a few of their options */
    FOR_READING = FOR_REPORT | FOR_DIFF,
};

/* What the words that are no options stand for. */
enum operands {
    OPERANDS_COMMAND, /* or, after -p, the duration */
    OPERANDS_PID,     /* and then the duration, for a command that samples */
    OPERANDS_FILES,
};

struct syntax {
    unsigned taker; /* one FOR_ flag */
    enum operands operands;
};

void options_default(struct options *options);

/* The MODE_COUNTS_ flags of all its modes. */
unsigned options_counts(const struct options *options);

/* Reads the arguments after argv[0], which it may reorder, and checks that they agree. Stops at
 * --help. Notes about options that have no effect go to `note`. */
bool options_from_arguments(struct options *options, struct syntax syntax, int argc, char **argv,
                            void (*note)(const char *text), struct error *error);

/* The same from LUASAMP_ variables. */
bool options_from_environment(struct options *options, struct error *error);
