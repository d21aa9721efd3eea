/* A tree that only grows, whose nodes are found by their parent and a number. The root is node 0,
 * and a node's number is higher than its parent's. */
#pragma once

#include "collapse/base/table.h"

#define TREE_NONE UINT32_MAX

enum {
    TREE_RECENT_BITS = 10
};

struct tree_node {
    uint32_t parent, step, depth;
    uint32_t data; /* the owner's; 0 at first */
};

struct tree {
    struct tree_node *nodes;
    size_t count;

    /* Private. */
    size_t capacity;
    struct table *links;
    struct tree_link {
        uint32_t parent, step, node_plus_one;
    } recent[1 << TREE_RECENT_BITS];
};

void tree_init(struct tree *tree);
void tree_free(struct tree *tree);

/* Where the step leads, or TREE_NONE. */
uint32_t tree_find(struct tree *tree, uint32_t parent, uint32_t step);

/* The same, but a new step gets a new child. */
uint32_t tree_child(struct tree *tree, uint32_t parent, uint32_t step);

/* Makes a new step lead to a node that exists. */
void tree_link(struct tree *tree, uint32_t parent, uint32_t step, uint32_t node);

/* The deepest node that is at or above both. */
uint32_t tree_common(const struct tree *tree, uint32_t one, uint32_t other);
