/* The name and format of a session's file, or of the file for each period. */
#pragma once

#include "agent/options/options.h"

/* Follows the name of a run's first file in that of its log. */
#define DESTINATION_LOG ".log"

struct destination {
    char *pattern;
    char *path; /* for the current period */
    struct write_request request;
    bool is_stream; /* a pipe or the like, which cannot be written again */
    bool has_periods, shows_milliseconds;
    uint64_t named_ns; /* the time in `path` */
    pid_t pid;
};

/* Fails if the file cannot be written. */
bool destination_open(struct destination *destination, const struct options *options, pid_t pid,
                      uint64_t start_ns, struct error *error);

/* Names the file for the period that begins then, in nanoseconds since the epoch. Each name is
 * later than the last, even where a period began late or the clock was set back, and is not taken.
 */
void destination_begin(struct destination *destination, uint64_t start_ns);

/* For fnmatch: the names, without their folder, of this output's files in any run. The caller frees
 * it. */
char *destination_glob(const struct destination *destination);

void destination_release(struct destination *destination);
