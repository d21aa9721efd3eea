/* The options of a profile, from the command line or from LUASAMP_ variables. */
#pragma once

#include "collapse/write/write.h"
#include "preload/wire/settings.h"

#include <sys/types.h>

enum mode {
    MODE_CPU,
    MODE_OFFCPU,
    MODE_WALL,
};

enum engine {
    ENGINE_AUTO,
    ENGINE_SIGNAL,
    ENGINE_PTRACE,
};

enum by {
    BY_PID = 1,
    BY_THREAD = 2,
    BY_HANDLE = 4,
};

enum {
    OPTIONS_MAX_LABELS = 32
};

struct options {
    struct settings settings;
    enum mode mode;
    enum engine engine;

    pid_t pid;         /* -p, or 0 */
    char **command;    /* after --, or NULL */
    bool needs_pid;    /* set before parsing: the first bare word is the pid */
    bool all_children; /* --children was given; with -p the default is those of one executable */

    const char *output;          /* with %p and %t still in it; NULL for the default */
    const struct format *format; /* NULL to go by the extension */
    uint64_t limit;
    uint64_t duration_ns, max_samples, every_ns; /* 0 for none */
    const char *push;
    const char *labels[OPTIONS_MAX_LABELS];
    size_t label_count;

    uint32_t tid; /* 0 for all */
    int32_t cpu;  /* -1 for all */
    const char *service;
    unsigned by; /* enum by */

    bool kernel, user, delimited;
    uint64_t min_us;
    bool distribution;
    bool quiet, verbose;
};

void options_default(struct options *options);

/* Reads the arguments after argv[0] and checks that they agree. Sets `help` for -h. Notes about
 * options that have no effect go to `note`. */
bool options_parse(struct options *options, int argc, char **argv, bool *help,
                   void (*note)(const char *text), struct error *error);

/* The same from LUASAMP_ variables. */
bool options_from_environment(struct options *options, struct error *error);

/* The list of options for --help. The caller frees it. */
char *options_help(void);
