/* Tarjan's algorithm, without recursion. */
#include "agent/heap/perl/components.h"

#include "collapse/base/alloc.h"

#include <stdbool.h>
#include <stdlib.h>

struct visit {
    size_t next_edge;
    uint32_t node, time;
};

struct search {
    const struct link_graph *graph;
    /* `order` fills from its end. Its start is the stack of nodes that await their component. */
    struct components found;
    uint32_t waiting, unplaced;
    uint32_t *earliest; /* the time of the first waiting node that each is known to lead to */
    uint32_t time;
    struct visit *path;
    size_t depth, capacity;
};

static void enter(struct search *search, uint32_t node)
{
    search->earliest[node] = ++search->time;
    search->found.order[search->waiting++] = node;
    search->path =
        alloc_grow(search->path, &search->capacity, search->depth + 1, sizeof *search->path);
    search->path[search->depth++] =
        (struct visit){search->graph->first_edge[node], node, search->time};
}

static void place_component(struct search *search, const struct visit *first)
{
    uint32_t member;
    do {
        member = search->found.order[--search->waiting];
        search->found.order[--search->unplaced] = member;
        search->found.of[member] = first->time;
    } while (member != first->node);
}

static void search_from(struct search *search, uint32_t start)
{
    uint32_t *earliest = search->earliest;
    enter(search, start);
    while (search->depth) {
        struct visit *visit = &search->path[search->depth - 1];
        if (visit->next_edge == search->graph->first_edge[visit->node + 1]) {
            if (earliest[visit->node] == visit->time)
                place_component(search, visit);
            search->depth--;
            continue;
        }
        uint32_t target = search->graph->targets[visit->next_edge];
        if (!earliest[target]) {
            enter(search, target); /* this edge is taken up again afterwards */
            continue;
        }
        if (!search->found.of[target] && earliest[target] < earliest[visit->node])
            earliest[visit->node] = earliest[target];
        visit->next_edge++;
    }
}

struct components components_find(const struct link_graph *graph)
{
    struct search search = {
        .graph = graph,
        .found = {alloc_zeroed(graph->count, sizeof(uint32_t)),
                  alloc_zeroed(graph->count, sizeof(uint32_t))},
        .unplaced = graph->count,
        .earliest = alloc_zeroed(graph->count, sizeof(uint32_t)),
    };
    for (uint32_t node = 0; node < graph->count; node++)
        if (!search.earliest[node])
            search_from(&search, node);
    free(search.earliest);
    free(search.path);
    return search.found;
}
