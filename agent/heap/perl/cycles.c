#include "agent/heap/perl/cycles.h"

#include "agent/heap/perl/components.h"
#include "agent/heap/perl/cycle_name.h"
#include "agent/heap/perl/links.h"
#include "collapse/base/alloc.h"

#include <stdlib.h>

/* The unreached values that can hold others, as the nodes of a graph. */
struct remainder {
    struct perl_heap *heap;
    struct link_graph graph;
    size_t edge_count, edge_capacity;
    uint32_t *numbers; /* for each node, its object */
    uint32_t *nodes;   /* for each object, 1 more than its node; or 0 */
    bool *is_watched;  /* for each node: a weak reference that is reached leads to it */
    struct components components;
    uint32_t *previous, *queue; /* of the search for a way round; `previous` is 1 more, or 0 */
};

static struct object object_of(const struct remainder *remainder, uint32_t node)
{
    return objects_get(remainder->heap->objects, remainder->numbers[node]);
}

static void add_edge(void *context, const struct edge *edge, unsigned counts)
{
    struct remainder *remainder = context;
    uint32_t number = objects_find(remainder->heap->objects, edge->target);
    if (!counts || number == OBJECT_NONE || !remainder->nodes[number])
        return;
    remainder->graph.targets = alloc_grow(remainder->graph.targets, &remainder->edge_capacity,
                                          remainder->edge_count + 1, sizeof(uint32_t));
    remainder->graph.targets[remainder->edge_count++] = remainder->nodes[number] - 1;
}

static void find_watched(struct remainder *remainder)
{
    const struct perl_heap *heap = remainder->heap;
    remainder->is_watched = alloc_zeroed(remainder->graph.count, sizeof(bool));
    for (uint32_t number = 0; number < objects_count(heap->objects); number++) {
        struct object object = objects_get(heap->objects, number);
        if (object.kind != PERL_KIND_REFERENCE || !objects_is_reached(heap->objects, number))
            continue;
        struct perl_sv reference = perl_head(heap, object.address);
        uint32_t target = perl_is_weak(heap, &reference)
                              ? objects_find(heap->objects, reference.value)
                              : OBJECT_NONE;
        if (target != OBJECT_NONE && remainder->nodes[target])
            remainder->is_watched[remainder->nodes[target] - 1] = true;
    }
}

static void build_graph(struct remainder *remainder)
{
    const struct objects *objects = remainder->heap->objects;
    struct link_graph *graph = &remainder->graph;
    remainder->nodes = alloc_zeroed(objects_count(objects), sizeof *remainder->nodes);
    remainder->numbers = alloc_zeroed(objects_count(objects), sizeof *remainder->numbers);
    for (uint32_t number = 0; number < objects_count(objects); number++) {
        if (!objects_is_reached(objects, number) &&
            objects_get(objects, number).kind != PERL_KIND_SCALAR) {
            remainder->numbers[graph->count++] = number;
            remainder->nodes[number] = graph->count;
        }
    }
    graph->first_edge = alloc_zeroed((size_t)graph->count + 1, sizeof *graph->first_edge);
    for (uint32_t node = 0; node < graph->count; node++) {
        perl_links_each(remainder->heap, object_of(remainder, node),
                        (struct perl_link_visitor){add_edge, remainder});
        graph->first_edge[node + 1] = remainder->edge_count;
    }
    find_watched(remainder);
    free(remainder->nodes);
}

/* Searches breadth first, and gives 1 more than the last node before the start; or 0. */
static uint32_t search_way_round(struct remainder *remainder, uint32_t start)
{
    const struct link_graph *graph = &remainder->graph;
    const uint32_t *component = remainder->components.of;
    uint32_t queued = 0;
    remainder->queue[queued++] = start;
    for (uint32_t next = 0; next < queued; next++) {
        uint32_t node = remainder->queue[next];
        for (size_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++) {
            uint32_t target = graph->targets[edge];
            if (target == start)
                return node + 1;
            if (component[target] == component[start] && !remainder->previous[target]) {
                remainder->previous[target] = node + 1;
                remainder->queue[queued++] = target;
            }
        }
    }
    return 0;
}

/* The program may yet break a cycle that it can reach, as event loops do with their timers. */
static void add_cycle(struct remainder *remainder, uint32_t start, bool is_watched)
{
    struct perl_heap *heap = remainder->heap;
    uint32_t last = search_way_round(remainder, start), length = 0;
    for (uint32_t at = last; at; at = remainder->previous[at - 1])
        length++;
    if (!length)
        return;
    uint32_t *ring = remainder->queue;
    for (uint32_t at = last, i = length; at; at = remainder->previous[at - 1])
        ring[--i] = remainder->numbers[at - 1];
    struct perl_cycle_name name = perl_cycle_name(heap, ring, length);
    struct step steps[] = {step_text(is_watched ? "[weakly held cycles]" : "[leaked cycles]"),
                           step_text(name.text)};
    objects_root(heap->objects, name.start, steps, sizeof steps / sizeof *steps);
    free(name.text);
}

static void add_component(struct remainder *remainder, const uint32_t *members, uint32_t count)
{
    uint32_t start = members[0];
    bool is_watched = false;
    for (uint32_t i = 0; i < count; i++) {
        is_watched |= remainder->is_watched[members[i]];
        if (perl_cycle_compare(remainder->heap, object_of(remainder, members[i]),
                               object_of(remainder, start)) < 0)
            start = members[i];
    }
    add_cycle(remainder, start, is_watched);
}

void perl_cycles_add(struct perl_heap *heap)
{
    struct remainder remainder = {.heap = heap};
    build_graph(&remainder);
    uint32_t count = remainder.graph.count;
    remainder.components = components_find(&remainder.graph);
    remainder.previous = alloc_zeroed(count, sizeof *remainder.previous);
    remainder.queue = alloc_zeroed(count, sizeof *remainder.queue);
    const uint32_t *order = remainder.components.order, *component = remainder.components.of;
    for (uint32_t first = 0, end = 0; first < count; first = end) {
        while (end < count && component[order[end]] == component[order[first]])
            end++;
        if (!objects_is_reached(heap->objects, remainder.numbers[order[first]]))
            add_component(&remainder, order + first, end - first);
    }
    free(remainder.is_watched);
    free(remainder.graph.first_edge);
    free(remainder.graph.targets);
    free(remainder.numbers);
    free(remainder.components.of);
    free(remainder.components.order);
    free(remainder.previous);
    free(remainder.queue);
}
