/* What retains what, in made-up heaps, against the definition: an edge retains what is lost without
 * it. */
#include "agent/heap/graph/retention.h"

#include "preload/walk/hash.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum {
    BASE = 0x10000,
    MAX_OBJECTS = 40,
    MAX_EDGES = 100,
    GRAPHS = 1500,
    CHAIN = 100 * 1000,
    INNER = 0,
    LEAF = 1,
};

/* Object 0 is the root. Each step is named by the number of its edge. */
static struct made_up {
    struct objects *objects;
    uint32_t count, inner_count, edge_count;
    struct {
        uint32_t from, to;
    } edges[MAX_EDGES];
} made;

static uint64_t address_of(uint32_t number)
{
    return BASE + number * sizeof(uint64_t);
}

static uint64_t size_of(uint32_t number)
{
    return UINT64_C(1) << number % MAX_OBJECTS;
}

static void *open_made_up(struct objects *objects, const struct heap_input *input,
                          struct error *error)
{
    (void)input, (void)error;
    made.objects = objects;
    objects_add_vm(objects, &(struct vm_description){0});
    for (uint32_t i = made.count; i-- > 0;)
        objects_add(objects, (struct object){address_of(i), size_of(i),
                                             .kind = i < made.inner_count ? INNER : LEAF});
    return &made;
}

static void add_root(void *self)
{
    (void)self;
    objects_root(made.objects, BASE, NULL, 0);
}

static void add_edge(uint32_t to, const char *name)
{
    objects_edge(made.objects, &(struct edge){address_of(to), .step = step_text(name)});
}

static void edges_as_listed(void *self, struct object object)
{
    (void)self;
    for (uint32_t i = 0; i < made.edge_count; i++) {
        char name[16];
        if (address_of(made.edges[i].from) == object.address &&
            snprintf(name, sizeof name, "%u", i))
            add_edge(made.edges[i].to, name);
    }
}

static void close_made_up(void *self)
{
    (void)self;
}

static void read_made_up(struct retention *retention, void (*each_edge)(void *, struct object))
{
    static const struct object_kind kinds[] = {
        [INNER] = {"inner", false}, [LEAF] = {"leaves", true}};
    const struct object_reader reader = {.kinds = kinds,
                                         .unreached = "[garbage]",
                                         .open = open_made_up,
                                         .add_roots = add_root,
                                         .each_edge = each_edge,
                                         .close = close_made_up};
    struct image image = {0};
    struct error error;
    image_add(&image, BASE, made.count * sizeof(uint64_t));
    retention_init(retention);
    assert_true(retention_add(retention, &reader, &(struct heap_input){.image = &image}, &error));
    assert_int_equal(retention->total.objects, made.count);
    image_free(&image);
}

/* Sizes are powers of two, so this is also the set of the objects. */
static uint64_t reachable_without(uint32_t removed)
{
    uint64_t reached = size_of(0);
    for (uint64_t before = 0; before != reached;) {
        before = reached;
        for (uint32_t i = 0; i < made.edge_count; i++)
            if (i != removed && reached & size_of(made.edges[i].from))
                reached |= size_of(made.edges[i].to);
    }
    return reached;
}

/* Of the edge's boxes with no [shared] above them. */
static uint64_t retained_by(const struct retention *retention, const char *name)
{
    const struct tree_node *nodes = retention->boxes.nodes;
    uint64_t bytes = 0;
    for (uint32_t box = 0; box < retention->boxes.count && box < retention->weight_capacity;
         box++) {
        bool is_below = false;
        for (uint32_t at = box; at; at = nodes[at].parent)
            is_below = nodes[at].step != PATH_SHARED &&
                       (is_below ||
                        !strcmp(paths_step(&retention->paths, nodes[at].step)->frame.name, name));
        bytes += is_below ? retention->weights[box].bytes : 0;
    }
    return bytes;
}

static bool is_under_shared(const struct retention *retention, uint32_t edge)
{
    const struct tree_node *nodes = retention->boxes.nodes;
    for (uint32_t box = 0; box < retention->boxes.count && box < retention->weight_capacity; box++)
        for (uint32_t at = box;
             at && retention->weights[box].bytes & size_of(made.edges[edge].from);
             at = nodes[at].parent)
            if (nodes[at].step == PATH_SHARED)
                return true;
    return false;
}

static void each_box_is_what_its_edge_retains(void **unused)
{
    (void)unused;
    uint64_t random = 0, retaining = 0;
    for (uint32_t graph = 0; graph < GRAPHS; graph++) {
        struct retention retention;
        made.count = 2 + graph % (MAX_OBJECTS - 1);
        made.inner_count = made.count - made.count / 4;
        made.edge_count = made.count + made.count * (graph % 7) / 4;
        for (uint32_t i = 0; i < made.edge_count; i++) {
            bool joins_tree = i + 1 < made.count && graph % 3;
            uint32_t sources = joins_tree && i < made.inner_count ? i + 1 : made.inner_count;
            made.edges[i].from = (uint32_t)(hash_word(0, random++) >> 32) % sources;
            made.edges[i].to =
                joins_tree ? i + 1 : (uint32_t)(hash_word(0, random++) >> 32) % made.count;
        }
        read_made_up(&retention, edges_as_listed);
        uint64_t live = reachable_without(MAX_EDGES);
        assert_int_equal(retained_by(&retention, "[garbage]"), retention.total.bytes - live);
        for (uint32_t i = 0; i < made.edge_count; i++) {
            char name[16];
            snprintf(name, sizeof name, "%u", i);
            uint64_t lost = live - reachable_without(i);
            assert_int_equal(retained_by(&retention, name),
                             is_under_shared(&retention, i) ? 0 : lost);
            retaining += lost && !is_under_shared(&retention, i);
        }
        retention_free(&retention);
    }
    assert_true(retaining > GRAPHS);
}

/* A chain with links both ways, whose last link also leads to every other. */
static void edges_of_chain(void *self, struct object object)
{
    (void)self;
    uint32_t number = (uint32_t)((object.address - BASE) / sizeof(uint64_t));
    add_edge(number + 1, "next");
    add_edge(number - 1, "previous");
    for (uint32_t i = 0; number == CHAIN - 1 && i < CHAIN; i++)
        add_edge(i, "any");
}

static void a_long_chain_folds(void **unused)
{
    (void)unused;
    struct retention retention;
    made.count = made.inner_count = CHAIN;
    read_made_up(&retention, edges_of_chain);
    assert_int_equal(retention.boxes.count, 4);
    assert_int_equal(retained_by(&retention, "next"), retention.total.bytes - size_of(0));
    assert_int_equal(retention.weights[3].objects, CHAIN - 3);
    retention_free(&retention);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_box_is_what_its_edge_retains),
        cmocka_unit_test(a_long_chain_folds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
