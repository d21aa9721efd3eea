/* The sizes of script heaps over time, and when their collections completed. A profile keeps each
 * series as comments, which pprof's tools pass on:
 *
 *     heap_size vms=3 peak=5120 start_ms=1798704000000 points=0:4096,250:5120 of=service gate
 *     #collections start_ms=1798704000000 times=40,210 of=service gate
 *
 * A point is milliseconds since the start, and bytes. pprof's tools do not show a comment that
 * begins with #, so a series that nobody has asked for is a `#heap_size`. */
#pragma once

#include "collapse/model/profile.h"

#include <stdio.h>

struct heap_point {
    uint64_t time_ms, bytes; /* since the epoch */
};

struct heap_series {
    /* "service NAME", perhaps with " :HANDLE"; or "PROGRAM, pid N", perhaps with ", VM ADDRESS". */
    const char *name;
    uint64_t vms, peak;
    const struct heap_point *points; /* oldest first */
    size_t count;                    /* not 0 */
    /* When collections of the whole heap were seen to have completed: milliseconds since the epoch,
     * oldest first. Of frequent ones only some are here, so they cannot be counted. */
    const uint64_t *collections;
    size_t collection_count;
    /* One VM, as CPU samples found it. It has no points while it is idle, or while others are
     * larger, so such series do not add up to the whole program's heap. */
    bool is_glimpsed;
};

void heap_sizes_add(struct profile *profile, const struct heap_series *series);

bool heap_sizes_is_comment(const char *text);

/* A profile's series, the largest at its last point first. Those of one name, as from several
 * periods, are joined. It does not depend on the profile. */
struct heap_sizes {
    struct heap_series *series;
    size_t count;
    struct table *names; /* private */
};

struct heap_sizes *heap_sizes_of(const struct profile *profile);
void heap_sizes_free(struct heap_sizes *sizes);

/* Leaves the profile with the points and collections from `from_ns` up to, but not at, `to_ns`,
 * both since the epoch. A range between two points gets the size at the earlier one. */
void heap_sizes_cut(struct profile *profile, uint64_t from_ns, uint64_t to_ns);

#define HEAP_SIZES_HEADING "    First      Peak      Last    VMs  Lua heap of"

/* The series under that heading. The caller frees it. */
char *heap_sizes_line(const struct heap_series *series);

/* A line for each series that is not glimpsed, and then NULL. The caller frees the lines and the
 * list. */
char **heap_sizes_lines(const struct profile *profile);

/* Those as a table, after an empty line; or nothing. */
void heap_sizes_print(const struct profile *profile, size_t most_rows, FILE *out);
