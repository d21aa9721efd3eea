/* The reference paths of a snapshot, and the names of their steps. Each is stored once.
 *
 * However the heap is linked, there are few paths and they are short: where steps begin to repeat,
 * as along a linked list, they fold into one step, [...]. */
#pragma once

#include "agent/heap/graph/tree.h"
#include "collapse/model/profile.h"

enum {
    PATH_MAX_DEPTH = 48
};

/* The steps that every snapshot has. */
enum {
    PATH_NO_STEP,
    PATH_ANY,    /* [*] */
    PATH_FOLDED, /* [...] */
    PATH_SHARED, /* only in the tree of boxes */
};

struct path_step {
    struct profile_frame frame;
    /* Around the name, where a path is spelled out. NULL unless it is a key. */
    const char *before, *after;
};

struct paths {
    struct tree tree;
    bool is_full; /* some were folded only because there were too many */
    struct table *steps;
};

void paths_init(struct paths *paths);
void paths_free(struct paths *paths);

/* The step's number; equal ones share one. The frame's texts are copied. */
uint32_t paths_intern(struct paths *paths, const struct path_step *step);

/* The same for a frame such as "[garbage]". */
uint32_t paths_marker(struct paths *paths, enum profile_kind kind, const char *name);

const struct path_step *paths_step(const struct paths *paths, uint32_t step);

/* The path with one more step. Where it folds, that is the path itself or one above it. */
uint32_t paths_extend(struct paths *paths, uint32_t path, uint32_t step);

/* Which of two ways to an object is shown. It does not depend on the order in which they were
 * found, so that two snapshots agree. */
bool paths_is_better(const struct paths *paths, uint32_t path, uint32_t other);
