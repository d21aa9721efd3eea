/* From shortest paths to what each retains.
 *
 * Most of a heap is a tree, in which an object's holder dominates it. So dominators are computed
 * only for the objects that a second edge leads to, and for those on their paths. Strings are left
 * out even then, since every field's name is an edge to one: they go where their holders' boxes
 * meet. */
#include "agent/heap/graph/objects.h"

#include "collapse/base/alloc.h"

#include <stdlib.h>
#include <string.h>

static bool is_inner(const struct objects *objects, uint32_t node)
{
    return !(objects->flags[node] & NODE_LEAF);
}

/* Makes `joins` the arcs of the smaller graph, and gives the number of its vertices. Those are
 * vertex 0, the VMs, and then the objects that are in it, which come first in `order`. An edge from
 * another object moves up to the nearest that is. */
static uint32_t shrink_graph(struct objects *objects)
{
    uint16_t *flags = objects->flags;
    for (size_t i = objects->reached; i-- > 0;) {
        uint32_t node = objects->order[i];
        if (is_inner(objects, node) && flags[node] & (NODE_JOINED | NODE_IN_GRAPH)) {
            flags[node] |= NODE_IN_GRAPH;
            flags[objects->holders[node]] |= NODE_IN_GRAPH;
        }
    }
    uint32_t *vertices = alloc_zeroed(objects->count + objects->vm_count + 1, sizeof *vertices);
    uint32_t count = 1;
    for (size_t vm = 0; vm < objects->vm_count; vm++)
        vertices[objects->count + vm] = count++;
    for (size_t i = 0; i < objects->reached; i++) {
        uint32_t node = objects->order[i];
        vertices[node] = flags[node] & NODE_IN_GRAPH ? count++ : vertices[objects->holders[node]];
    }
    size_t kept = 0;
    for (size_t i = 0; i < objects->join_count; i++) {
        struct arc arc = {vertices[objects->joins[i].from], vertices[objects->joins[i].to]};
        if (arc.from != arc.to &&
            (!kept || memcmp(&arc, &objects->joins[kept - 1], sizeof arc) != 0))
            objects->joins[kept++] = arc;
    }
    objects->join_count = kept;
    for (size_t vm = 0; vm < objects->vm_count; vm++)
        objects_add_join(objects, 0, vertices[objects->count + vm]);
    for (size_t i = 0; i < objects->reached; i++) {
        uint32_t node = objects->order[i];
        if (flags[node] & NODE_IN_GRAPH)
            objects_add_join(objects, vertices[objects->holders[node]], vertices[node]);
    }
    free(vertices);
    return count;
}

/* Keeps each object behind its holder. */
static void put_graph_first(struct objects *objects)
{
    uint32_t *rest = alloc_zeroed(objects->reached + 1, sizeof *rest);
    size_t kept = 0, moved = 0;
    for (size_t i = 0; i < objects->reached; i++) {
        uint32_t node = objects->order[i];
        *(objects->flags[node] & NODE_IN_GRAPH ? &objects->order[kept++] : &rest[moved++]) = node;
    }
    memcpy(objects->order + kept, rest, moved * sizeof *rest);
    free(rest);
}

static uint32_t node_of(const struct objects *objects, uint32_t vertex)
{
    return vertex <= objects->vm_count ? (uint32_t)objects->count + vertex - 1
                                       : objects->order[vertex - 1 - objects->vm_count];
}

static void note_shared(void *context, uint32_t vertex, uint32_t dominator)
{
    struct objects *objects = context;
    objects->flags[node_of(objects, vertex)] |= NODE_SHARED;
    objects->holders[node_of(objects, vertex)] = node_of(objects, dominator);
}

static uint32_t add_box(struct retention *retention, uint32_t parent, uint32_t step, uint32_t path)
{
    uint32_t box = tree_child(&retention->boxes, parent, step);
    retention->boxes.nodes[box].data = path;
    return box;
}

/* The box of an object that has this path, and whose dominator is in `box`. */
static uint32_t box_below(struct retention *retention, uint32_t box, uint32_t path, bool is_shared)
{
    const struct tree *paths = &retention->paths.tree;
    uint32_t common = tree_common(paths, retention->boxes.nodes[box].data, path);
    while (retention->boxes.nodes[box].data != common) /* the path has folded */
        box = retention->boxes.nodes[box].parent;
    uint32_t rest[PATH_MAX_DEPTH + 1];
    size_t count = 0;
    for (; path != common; path = paths->nodes[path].parent)
        rest[count++] = path;
    if (count && is_shared && retention->boxes.nodes[box].step != PATH_SHARED)
        box = add_box(retention, box, PATH_SHARED, common);
    while (count--)
        box = add_box(retention, box, paths->nodes[rest[count]].step, rest[count]);
    return box;
}

static void weigh(struct objects *objects, uint32_t vm, uint32_t box, struct box_weight weight)
{
    struct retention *retention = objects->retention;
    objects->vms[vm].found += weight.bytes;
    if (!objects->vms[vm].is_shown)
        return;
    size_t before = retention->weight_capacity;
    if (box >= before) {
        retention->weights =
            alloc_grow(retention->weights, &retention->weight_capacity, box + 1, sizeof weight);
        memset(retention->weights + before, 0,
               (retention->weight_capacity - before) * sizeof weight);
    }
    retention->weights[box].bytes += weight.bytes;
    retention->weights[box].objects += weight.objects;
    retention->total.bytes += weight.bytes;
    retention->total.objects += weight.objects;
}

void objects_weigh_path(struct objects *objects, uint32_t vm, uint32_t path,
                        struct box_weight weight)
{
    weigh(objects, vm, box_below(objects->retention, 0, path, false), weight);
}

/* From here on `paths` holds the box of each node but the leaves, and `holders` the box that holds
 * each leaf. */
static void find_boxes(struct objects *objects)
{
    uint32_t *boxes = objects->paths;
    for (size_t vm = 0; vm < objects->vm_count; vm++)
        boxes[objects->count + vm] = box_below(objects->retention, 0, objects->vms[vm].path, false);
    for (size_t i = 0; i < objects->reached; i++) {
        uint32_t node = objects->order[i], above = boxes[objects->holders[node]];
        if (is_inner(objects, node))
            boxes[node] = box_below(objects->retention, above, objects->paths[node],
                                    objects->flags[node] & NODE_SHARED);
        else
            objects->holders[node] = above;
    }
}

/* Counts the edges that reach.c has counted. */
static void share_leaf(struct objects *objects, uint32_t leaf, const struct edge *edge)
{
    uint16_t flags = objects->flags[leaf];
    if (!(flags & NODE_LEAF) || !(flags & NODE_JOINED) ||
        (flags & NODE_LASTING &&
         (edge->is_passing || !(objects->flags[objects->source] & NODE_LASTING))))
        return;
    uint32_t key = edge->key ? objects_find(objects, edge->key) : OBJECT_NONE;
    if (key == OBJECT_NONE || objects_is_reached(objects, key))
        objects->holders[leaf] = tree_common(&objects->retention->boxes, objects->holders[leaf],
                                             objects->paths[objects->source]);
}

static uint32_t box_of(struct objects *objects, uint32_t node)
{
    struct retention *retention = objects->retention;
    uint16_t flags = objects->flags[node];
    if (flags & NODE_REACHED)
        return flags & NODE_LEAF ? box_below(retention, objects->holders[node],
                                             objects->paths[node], flags & NODE_JOINED)
                                 : objects->paths[node];
    struct step steps[] = {step_text(objects->reader->unreached),
                           step_text(objects->reader->kinds[objects->items[node].kind].name)};
    uint32_t path = objects->vms[objects->items[node].vm].path;
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)
        path = paths_extend(&retention->paths, path, objects_step(objects, &steps[i]));
    return box_below(retention, 0, path, false);
}

void objects_retain(struct objects *objects)
{
    uint32_t vertex_count = shrink_graph(objects);
    put_graph_first(objects);
    dominators_of_shared(vertex_count, objects->joins, objects->join_count, note_shared, objects);
    find_boxes(objects);
    objects->take_edge = share_leaf;
    for (uint32_t node = 0; node < objects->count; node++) {
        if (objects->flags[node] & NODE_HOLDS_JOINED_LEAF)
            objects_follow(objects, node);
        objects_show_progress(objects, "weighing", node);
    }
    for (uint32_t node = 0; node < objects->count; node++)
        weigh(objects, objects->items[node].vm, box_of(objects, node),
              (struct box_weight){objects->items[node].size, 1});
}
