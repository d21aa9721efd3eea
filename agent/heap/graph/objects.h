/* The insides of struct objects, for this folder only. The work has three stages: objects.c lists
 * the objects, reach.c finds a shortest path to each, and retain.c what retains it.
 *
 * A *node* is an object's number or, above those, a VM. There may be many millions, so each has
 * only a few words. */
#pragma once

#include "agent/heap/graph/dominators.h"
#include "agent/heap/graph/retention.h"

enum node_flag {
    NODE_MARKED = 1 << 0, /* the reader's own */
    NODE_LEAF = 1 << 1,
    NODE_REACHED = 1 << 2,
    NODE_FRESH = 1 << 3, /* its edges have yet to be followed, so it may still get a better path */
    NODE_SETTLED = 1 << 4, /* further edges to it do not count */
    NODE_LASTING = 1 << 5, /* it was reached without a passing edge */
    NODE_JOINED = 1 << 6,  /* a second edge leads to it */
    NODE_HOLDS_JOINED_LEAF = 1 << 7,
    NODE_WANTED = 1 << 8, /* by another VM */
    NODE_IN_GRAPH = 1 << 9,
    NODE_SHARED = 1 << 10,
};

struct packed_object {
    uint64_t address : 56, kind : 8;
    uint64_t size : 40, vm : 24;
};

struct vm {
    uint32_t path;
    bool is_shown;
    uint64_t own_count, found;
};

/* An edge that does not count yet. */
struct later_edge {
    uint32_t from, to, path;
    uint32_t next; /* that waits for the same key */
};

struct later_edges {
    struct later_edge *items;
    size_t count, capacity;
};

struct objects {
    struct retention *retention;
    const struct object_reader *reader;
    void *self;
    struct image *image;

    struct vm *vms;
    size_t vm_count, vm_capacity;
    struct packed_object *items;
    size_t count, capacity;
    struct address_block **blocks; /* for each segment: where objects begin */

    /* Of each node. */
    uint16_t *flags;
    uint32_t
        *holders; /* the one before it on its path. Until then, the first edge that awaits it */
    uint32_t *paths;

    uint32_t *order; /* the objects, as they were reached */
    size_t reached, followed, settled;
    struct arc *joins; /* the second edges, except those to leaves */
    size_t join_count, join_capacity;
    struct later_edges passing, ephemerons;
    uint32_t *woken; /* chains of ephemerons whose keys have been reached */
    size_t woken_count, woken_capacity;
    bool counts_passing, is_late;

    /* During each_edge. */
    void (*take_edge)(struct objects *objects, uint32_t target, const struct edge *edge);
    uint32_t source;
    uint64_t key_count, keys_with_digits;
    struct table *keys, *tokens; /* to steps */
};

/* After the reader's open: numbers the objects. */
void objects_index(struct objects *objects);
void objects_free(struct objects *objects);

/* Has the reader give each edge of an object to `take_edge`. */
void objects_follow(struct objects *objects, uint32_t source);

/* Tells how far a stage has come, now and then. */
void objects_show_progress(const struct objects *objects, const char *stage, size_t done);

/* steps.c: the number of a step in the retention's paths. */
uint32_t objects_step(struct objects *objects, const struct step *step);

/* reach.c */
void objects_reach(struct objects *objects);
void objects_add_join(struct objects *objects, uint32_t from, uint32_t to);

/* retain.c: adds each object to its box. */
void objects_retain(struct objects *objects);
void objects_weigh_path(struct objects *objects, uint32_t vm, uint32_t path,
                        struct box_weight weight);
