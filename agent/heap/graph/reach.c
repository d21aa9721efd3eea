/* A breadth-first search from the roots, which gives each object a shortest path.
 *
 * It goes in rounds: lasting edges, then the slots of stacks, then each late root. What one round
 * has reached, a later one cannot share. Otherwise a table would change its place whenever some
 * function happened to be working on it. */
#include "agent/heap/graph/objects.h"

#include "collapse/base/alloc.h"

static uint32_t add_later(struct later_edges *edges, struct later_edge edge)
{
    edges->items = alloc_grow(edges->items, &edges->capacity, edges->count + 1, sizeof edge);
    edges->items[edges->count] = edge;
    return (uint32_t)edges->count++;
}

static void reach(struct objects *objects, uint32_t from, uint32_t to, uint32_t path)
{
    if (objects->holders[to] != OBJECT_NONE) {
        objects->woken = alloc_grow(objects->woken, &objects->woken_capacity,
                                    objects->woken_count + 1, sizeof *objects->woken);
        objects->woken[objects->woken_count++] = objects->holders[to];
    }
    objects->flags[to] |= NODE_REACHED | NODE_FRESH | (objects->counts_passing ? 0 : NODE_LASTING);
    objects->holders[to] = from;
    objects->paths[to] = path;
    objects->order[objects->reached++] = to;
}

void objects_add_join(struct objects *objects, uint32_t from, uint32_t to)
{
    objects->joins = alloc_grow(objects->joins, &objects->join_capacity, objects->join_count + 1,
                                sizeof *objects->joins);
    objects->joins[objects->join_count++] = (struct arc){from, to};
}

static void join(struct objects *objects, uint32_t from, uint32_t to)
{
    objects->flags[to] |= NODE_JOINED;
    if (objects->flags[to] & NODE_LEAF) {
        objects->flags[from] |= NODE_HOLDS_JOINED_LEAF;
        return;
    }
    const struct arc *last = objects->join_count ? &objects->joins[objects->join_count - 1] : NULL;
    if (!last || last->from != from || last->to != to)
        objects_add_join(objects, from, to);
}

static void link_to(struct objects *objects, uint32_t from, uint32_t to, uint32_t path)
{
    uint16_t flags = objects->flags[to];
    if (!(flags & NODE_REACHED)) {
        reach(objects, from, to, path);
    } else if (flags & NODE_SETTLED) {
        return;
    } else if (flags & NODE_FRESH &&
               paths_is_better(&objects->retention->paths, path, objects->paths[to])) {
        join(objects, objects->holders[to], to);
        objects->holders[to] = from;
        objects->paths[to] = path;
    } else {
        join(objects, from, to);
    }
}

/* Of several slots of one stack, the first stands for all. */
static void link_passing(struct objects *objects, uint32_t from, uint32_t to, uint32_t path)
{
    if (!(objects->flags[to] & NODE_REACHED) || objects->holders[to] != from)
        link_to(objects, from, to, path);
}

/* The object that an ephemeron still waits for, or OBJECT_NONE. */
static uint32_t awaited_key(const struct objects *objects, const struct edge *edge)
{
    uint32_t key = edge->key ? objects_find(objects, edge->key) : OBJECT_NONE;
    return key != OBJECT_NONE && !objects_is_reached(objects, key) &&
                   objects->items[key].vm == objects->items[objects->source].vm
               ? key
               : OBJECT_NONE;
}

static void take_edge(struct objects *objects, uint32_t to, const struct edge *edge)
{
    uint32_t from = objects->source, path = 0;
    uint16_t flags = objects->flags[to];
    if (flags & NODE_SETTLED)
        return;
    if (!(flags & NODE_REACHED) || flags & NODE_FRESH)
        path = paths_extend(&objects->retention->paths, objects->paths[from],
                            objects_step(objects, &edge->step));
    uint32_t key = awaited_key(objects, edge);
    if (key != OBJECT_NONE)
        objects->holders[key] = add_later(
            &objects->ephemerons, (struct later_edge){from, to, path, objects->holders[key]});
    else if (!edge->is_passing)
        link_to(objects, from, to, path);
    else if (objects->counts_passing)
        link_passing(objects, from, to, path);
    else if (!(flags & NODE_REACHED))
        add_later(&objects->passing, (struct later_edge){from, to, .path = path});
}

static void wake_ephemerons(struct objects *objects)
{
    while (objects->woken_count) {
        for (uint32_t at = objects->woken[--objects->woken_count]; at != OBJECT_NONE;) {
            struct later_edge edge = objects->ephemerons.items[at];
            /* Its path was worked out only if the target had none, or a fresh one. */
            link_to(objects, edge.from, edge.to, edge.path);
            at = edge.next;
        }
    }
}

static void finish_round(struct objects *objects)
{
    objects->take_edge = take_edge;
    for (wake_ephemerons(objects); objects->followed < objects->reached; wake_ephemerons(objects)) {
        size_t level_end = objects->reached;
        for (size_t i = objects->followed; i < level_end; i++)
            objects->flags[objects->order[i]] &= (uint16_t)~NODE_FRESH;
        while (objects->followed < level_end) {
            uint32_t source = objects->order[objects->followed++];
            if (!(objects->flags[source] & NODE_LEAF))
                objects_follow(objects, source);
            objects_show_progress(objects, "following", objects->followed);
        }
    }
    while (objects->settled < objects->reached)
        objects->flags[objects->order[objects->settled++]] |= NODE_SETTLED;
}

void objects_root(struct objects *objects, uint64_t address, const struct step *steps, size_t count)
{
    uint32_t root = objects_find(objects, address);
    if (root == OBJECT_NONE || objects_is_reached(objects, root))
        return;
    uint32_t vm = objects->items[root].vm, path = objects->vms[vm].path;
    objects->key_count = objects->keys_with_digits = 0;
    for (size_t i = 0; i < count; i++)
        path = paths_extend(&objects->retention->paths, path, objects_step(objects, &steps[i]));
    reach(objects, (uint32_t)objects->count + vm, root, path);
    objects->flags[root] |= NODE_SETTLED;
    if (objects->is_late)
        finish_round(objects);
}

void objects_reach(struct objects *objects)
{
    objects->reader->add_roots(objects->self);
    finish_round(objects);

    objects->counts_passing = true;
    for (size_t i = 0; i < objects->passing.count; i++) {
        struct later_edge edge = objects->passing.items[i];
        link_passing(objects, edge.from, edge.to, edge.path);
    }
    finish_round(objects);

    objects->is_late = true;
    if (objects->reader->add_late_roots)
        objects->reader->add_late_roots(objects->self);
    struct step step = step_text("[used by other VMs]");
    for (size_t i = 0; i < objects->count; i++)
        if ((objects->flags[i] & (NODE_WANTED | NODE_REACHED)) == NODE_WANTED)
            objects_root(objects, objects->items[i].address, &step, 1);
}
