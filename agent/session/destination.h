/* Where a session's profiles go: a file, a file for each period, a server, or several of these. */
#pragma once

#include "agent/options/options.h"
#include "agent/sink/push/push.h"

/* A zeroed struct sends nothing anywhere. */
struct destination {
    char *pattern; /* NULL for no file */
    char *path;    /* for the current period */
    struct write_request request;
    bool is_stream; /* a pipe or the like, which cannot be written again */
    bool shows_milliseconds;
    uint64_t named_ns; /* the time in `path` */
    pid_t pid;
    struct push *push;
};

/* Fails if the file cannot be written, or the server's address is bad. */
bool destination_open(struct destination *destination, const struct options *options, pid_t pid,
                      uint64_t start_ns, struct error *error);

/* Names the file for the period that begins then, in nanoseconds since the epoch. Each name is
 * later than the last, even where a period began late or the clock was set back. */
void destination_begin(struct destination *destination, uint64_t start_ns);

/* Unless `is_final`, writes only where that can be done again. */
bool destination_write(struct destination *destination, const struct profile *profile,
                       bool is_final, struct error *error);

bool destination_shows_labels(const struct destination *destination);
void destination_release(struct destination *destination);
