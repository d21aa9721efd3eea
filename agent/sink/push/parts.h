/* A period on its way to Pyroscope: made to fit the server's limits, and cut into parts. */
#pragma once

#include "collapse/write/pprof.h"

/* A period while it waits: gzipped pprof, with stacks and a time that the server takes as they
 * are. The caller frees the bytes. */
struct buffer parts_store(const struct profile *profile);

/* How much of a period has been sent. Zeroed at first. */
struct parts_progress {
    uint32_t stacks, parts;
    size_t most_bytes; /* of a part, unpacked; 0 for the default */
};

struct part {
    struct buffer packed; /* the caller frees it */
    size_t plain_size;
    uint32_t stacks;
};

/* The next part of a profile that parts_store has stored, and that has stacks left. */
struct part parts_next(const struct profile *profile, const struct parts_progress *progress,
                       const struct pprof_dialect *dialect);

/* Makes the next parts smaller than this one. False if it is too small for that to help. */
bool parts_shrink(struct parts_progress *progress, const struct part *part);
