/* The sizes of script heaps over time. A profile keeps each series as a comment, which pprof's
 * tools pass on:
 *
 *     heap_size vms=3 peak=5120 start_ms=1798704000000 points=0:4096,250:5120 of=service gate
 *
 * A point is milliseconds since the start, and bytes. */
#pragma once

#include "collapse/model/profile.h"

#include <stdio.h>

struct heap_point {
    uint64_t time_ms, bytes; /* since the epoch */
};

struct heap_series {
    const char *name; /* of a service, or of a process and its id */
    uint64_t vms, peak;
    const struct heap_point *points;
    size_t count; /* not 0 */
};

void heap_sizes_add(struct profile *profile, const struct heap_series *series);

bool heap_sizes_is_comment(const char *text);

#define HEAP_SIZES_HEADING "    First      Peak      Last    VMs  Lua heap of"

/* A line for each name, the largest first, and then NULL. Series of one name are joined. The caller
 * frees the lines and the list. */
char **heap_sizes_lines(const struct profile *profile);

/* The table, after an empty line; or nothing. */
void heap_sizes_print(const struct profile *profile, size_t most_rows, FILE *out);
