/* The strongly connected components of a graph: the largest groups of nodes that all lead to each
 * other. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Node n has edges to targets[first_edge[n]] and on, up to first_edge[n + 1]. */
struct link_graph {
    uint32_t count;
    size_t *first_edge;
    uint32_t *targets;
};

/* The caller frees both arrays. */
struct components {
    uint32_t *of;    /* for each node, a number that only its component has */
    uint32_t *order; /* the nodes, component by component; no edge leads to an earlier component */
};

struct components components_find(const struct link_graph *graph);
