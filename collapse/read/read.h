/* Reading a profile: folded stacks, bt or pprof, gzipped or not, told apart by content. */
#pragma once

#include "collapse/base/buffer.h"
#include "collapse/base/error.h"
#include "collapse/model/time_range.h"

/* docs/formats.md states these. */
enum {
    READ_MAX_LINE = 16 << 20,
    READ_MAX_DEPTH = 100000,
    READ_MAX_UNPACKED = 1 << 30, /* of a gzipped file, and of a pprof file's stacks and names */
    READ_MAX_WHOLE = 256 << 20,  /* of what is read in one piece: pprof, and UTF-16 text */
    READ_MAX_DECIMALS = 6,       /* later digits of a count are rounded off */
};

/* The option that sets `skips_malformed`. */
#define READ_SKIP_OPTION "skip-malformed"

struct read_options {
    /* Hears of what was passed over in a file that could still be read. May be NULL. */
    void (*warn)(const char *text);
    const char *mode;     /* the mode or type of a pprof file to weigh by, if it has it; or NULL */
    bool keeps_columns;   /* see profile_columns */
    bool keeps_times;     /* as events, if the file has any */
    bool drops_levels;    /* what it says of live memory counts as nothing */
    bool skips_samples;   /* of a pprof file, whose comments are all that is wanted */
    bool skips_malformed; /* lines of folded and bt files, which otherwise fail the file */
};

/* "-" is standard input. NULL if the file is malformed; an empty one gives an empty profile.
 * `options` may be NULL. */
struct profile *read_profile(const char *path, const struct read_options *options,
                             struct error *error);

/* A profile that write_pprof would write, from memory; one of bytes keeps its columns. NULL on
 * failure. */
struct profile *read_packed_pprof(const char *name, const struct buffer *packed,
                                  struct error *error);

/* The extent that the first bytes of one of luasamp's pprof files tell. False for any other file.
 */
bool read_extent(const char *path, struct time_extent *extent);

/* The path as messages show it. */
const char *read_name(const char *path);
