/* The dominators of a directed graph. A vertex dominates another if every way there from vertex 0
 * leads through it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct arc {
    uint32_t from, to;
};

typedef void dominator_visitor(void *context, uint32_t vertex, uint32_t nearest_dominator);

/* Visits each shared vertex: one that has two arcs from vertices that it does not dominate. Any
 * other is dominated by the source of its one such arc.
 *
 * Every vertex must be reachable from vertex 0. Overwrites the arcs, of which there must be fewer
 * than UINT32_MAX. Takes near linear time, and 24 bytes a vertex. */
void dominators_of_shared(uint32_t vertex_count, struct arc *arcs, size_t arc_count,
                          dominator_visitor *visit, void *context);
