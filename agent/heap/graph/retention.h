/* What holds a heap: a tree of boxes, each a reference path with the bytes that it retains.
 *
 * A path retains an object if every way to the object leads through it. What several paths hold is
 * under the last step that they have in common, then [shared], and then the rest of the shortest of
 * them. So a box without its [shared] steps is always a path. */
#pragma once

#include "agent/heap/graph/paths.h"
#include "agent/heap/graph/reader.h"

struct box_weight {
    uint64_t bytes, objects;
};

struct retention {
    /* Optional, and set by the caller after retention_init. */
    const char *service; /* only the VMs of this service count */
    void (*progress)(const char *text);

    struct paths paths;
    struct tree boxes;          /* a node's data is its path */
    struct box_weight *weights; /* of each box, without those below it */
    size_t weight_capacity;
    struct table *remarks;  /* its keys */
    struct table *services; /* likewise: the names of all that were seen */

    size_t vm_count;
    struct box_weight total;
    uint64_t own_count; /* the sum over the VMs that keep one */
    uint64_t mismatch;  /* the sum of how far each of those is from what was found */
};

void retention_init(struct retention *retention);
void retention_free(struct retention *retention);

/* The reader for the facts that name this walker, or NULL. */
const struct object_reader *retention_reader(const char *walker);

/* Adds the VMs of one runtime. False if it cannot be read. */
bool retention_add(struct retention *retention, const struct object_reader *reader,
                   const struct heap_input *input, struct error *error);

void retention_remark(struct retention *retention, const char *text);
