/* The Semi-NCA algorithm of Georgiadis, Tarjan and Werneck, without recursion. Within this file a
 * vertex mostly goes by its *rank*: its place in a depth-first search. */
#include "agent/heap/graph/dominators.h"

#include "collapse/base/alloc.h"

#include <stdlib.h>

#define NONE UINT32_MAX

struct search {
    uint32_t count;
    struct arc *arcs;
    size_t arc_count;
    uint32_t
        *heads; /* of each vertex's list of arcs, which are chained through one of their ends */
    uint32_t *vertices; /* by rank */
    uint32_t *parents, *semis, *labels, *ancestors;
};

static uint32_t *words(size_t count, uint32_t value)
{
    uint32_t *array = alloc_zeroed(count + 1, sizeof *array);
    for (size_t i = 0; value && i < count; i++)
        array[i] = value;
    return array;
}

/* Ranks the vertices. Each arc is taken from its source's list, and ends as the source's rank in a
 * list of its target's: `from` is then that rank, and `to` the next arc. */
static void search_depth_first(struct search *search)
{
    struct arc *arcs = search->arcs;
    uint32_t *leaving = words(search->count, NONE), *ranks = words(search->count, NONE);
    for (size_t i = 0; i < search->arc_count; i++) {
        uint32_t from = arcs[i].from;
        arcs[i].from = leaving[from];
        leaving[from] = (uint32_t)i;
    }
    ranks[0] = 0;
    for (uint32_t rank = 0, ranked = 1;;) {
        uint32_t vertex = search->vertices[rank], arc = leaving[vertex];
        if (arc == NONE && !rank)
            break;
        if (arc == NONE) {
            rank = search->parents[rank];
            continue;
        }
        uint32_t to = arcs[arc].to;
        leaving[vertex] = arcs[arc].from;
        arcs[arc] = (struct arc){rank, search->heads[to]};
        search->heads[to] = arc;
        if (ranks[to] == NONE) {
            search->vertices[ranked] = to;
            search->parents[ranked] = rank;
            rank = ranks[to] = ranked++;
        }
    }
    free(leaving);
    free(ranks);
}

/* The least semidominator from this rank up to the first ancestor at or below `limit`. Shortens
 * that way, by reversing it on the way up and mending it on the way down. */
static uint32_t least_semi(struct search *search, uint32_t rank, uint32_t limit)
{
    uint32_t *ancestors = search->ancestors, *labels = search->labels;
    uint32_t below = NONE, top = rank;
    while (ancestors[top] > limit) {
        uint32_t above = ancestors[top];
        ancestors[top] = below;
        below = top;
        top = above;
    }
    for (uint32_t above = top; below != NONE;) {
        uint32_t next = ancestors[below];
        labels[below] = labels[above] < labels[below] ? labels[above] : labels[below];
        ancestors[below] = ancestors[top];
        above = below;
        below = next;
    }
    return labels[rank];
}

static void find_semis(struct search *search)
{
    for (uint32_t rank = search->count - 1; rank > 0; rank--) {
        uint32_t semi = search->parents[rank];
        for (uint32_t arc = search->heads[search->vertices[rank]]; arc != NONE;
             arc = search->arcs[arc].to) {
            uint32_t from = search->arcs[arc].from;
            uint32_t candidate = from <= rank ? from : least_semi(search, from, rank);
            semi = candidate < semi ? candidate : semi;
        }
        search->semis[rank] = search->labels[rank] = semi;
        search->ancestors[rank] = search->parents[rank];
    }
}

/* Turns each parent into the nearest dominator: its first ancestor at or below the semidominator.
 * Each vertex also gets a skew-binary jump up that tree, or long chains would take square time. */
static void find_nearest(struct search *search)
{
    uint32_t *nearest = search->parents, *jumps = search->labels, *depths = search->ancestors;
    jumps[0] = depths[0] = 0;
    for (uint32_t rank = 1; rank < search->count; rank++) {
        uint32_t at = nearest[rank], semi = search->semis[rank];
        while (at > semi)
            at = jumps[at] > semi ? jumps[at] : nearest[at];
        uint32_t jump = jumps[at];
        nearest[rank] = at;
        depths[rank] = depths[at] + 1;
        jumps[rank] =
            depths[at] - depths[jump] == depths[jump] - depths[jumps[jump]] ? jumps[jump] : at;
    }
}

/* Numbers the tree of dominators, so that all that a vertex dominates is a range. */
static void number_tree(const struct search *search, uint32_t *firsts, uint32_t *sizes)
{
    const uint32_t *nearest = search->parents;
    uint32_t *free_places = search->semis;
    for (uint32_t rank = 0; rank < search->count; rank++)
        sizes[rank] = 1;
    for (uint32_t rank = search->count - 1; rank > 0; rank--)
        sizes[nearest[rank]] += sizes[rank];
    firsts[0] = 0;
    free_places[0] = 1;
    for (uint32_t rank = 1; rank < search->count; rank++) {
        firsts[rank] = free_places[nearest[rank]];
        free_places[rank] = firsts[rank] + 1;
        free_places[nearest[rank]] += sizes[rank];
    }
}

static void report(struct search *search, dominator_visitor *visit, void *context)
{
    uint32_t *firsts = search->labels, *sizes = search->ancestors;
    number_tree(search, firsts, sizes);
    for (uint32_t rank = 1; rank < search->count; rank++) {
        uint32_t vertex = search->vertices[rank], entries = 0;
        for (uint32_t arc = search->heads[vertex]; arc != NONE; arc = search->arcs[arc].to)
            entries += firsts[search->arcs[arc].from] - firsts[rank] >= sizes[rank];
        if (entries > 1)
            visit(context, vertex, search->vertices[search->parents[rank]]);
    }
}

void dominators_of_shared(uint32_t vertex_count, struct arc *arcs, size_t arc_count,
                          dominator_visitor *visit, void *context)
{
    struct search search = {vertex_count,
                            arcs,
                            arc_count,
                            .heads = words(vertex_count, NONE),
                            .vertices = words(vertex_count, 0),
                            .parents = words(vertex_count, 0)};
    search_depth_first(&search);
    search.semis = words(vertex_count, 0);
    search.labels = words(vertex_count, 0);
    search.ancestors = words(vertex_count, 0);
    find_semis(&search);
    find_nearest(&search);
    report(&search, visit, context);
    uint32_t *arrays[] = {search.heads, search.vertices, search.parents,
                          search.semis, search.labels,   search.ancestors};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        free(arrays[i]);
}
