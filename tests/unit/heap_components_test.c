/* The components that tell Perl's leaked cycles apart, against plain reachability. */
#include "agent/heap/perl/components.h"
#include "preload/walk/hash.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>

#include <cmocka.h>

enum {
    ROUNDS = 2000,
    MAX_NODES = 24,
    MAX_EDGES = 3, /* of a node */
};

static uint32_t random_below(uint64_t limit)
{
    static uint64_t seed;
    return (uint32_t)((hash_word(0, ++seed) >> 32) % limit);
}

/* Gives each node a bit for every node that it leads to, and for itself. */
static void find_reach(const struct link_graph *graph, uint32_t reach[MAX_NODES])
{
    for (uint32_t node = 0; node < graph->count; node++)
        reach[node] = 1u << node;
    for (uint32_t round = 0; round < graph->count; round++)
        for (uint32_t node = 0; node < graph->count; node++)
            for (size_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++)
                reach[node] |= reach[graph->targets[edge]];
}

static void check(const struct link_graph *graph)
{
    uint32_t reach[MAX_NODES], seen = 0;
    struct components found = components_find(graph);
    find_reach(graph, reach);
    for (uint32_t i = 0; i < graph->count; i++) {
        uint32_t earlier = found.order[i];
        seen |= 1u << earlier;
        for (uint32_t j = i + 1; j < graph->count; j++) {
            uint32_t later = found.order[j];
            bool is_same = found.of[earlier] == found.of[later];
            assert_int_equal(reach[later] >> earlier & 1, is_same);
            assert_true(!is_same || found.of[found.order[j - 1]] == found.of[later]);
            assert_true(!is_same || reach[earlier] >> later & 1);
        }
    }
    assert_int_equal(seen, (1u << graph->count) - 1);
    free(found.of);
    free(found.order);
}

static void test_random_graphs(void **unused)
{
    (void)unused;
    for (unsigned round = 0; round < ROUNDS; round++) {
        size_t first_edge[MAX_NODES + 1] = {0}, edges = 0;
        uint32_t targets[MAX_NODES * MAX_EDGES];
        struct link_graph graph = {random_below(MAX_NODES + 1), first_edge, targets};
        for (uint32_t node = 0; node < graph.count; node++) {
            for (uint32_t left = random_below(MAX_EDGES + 1); left; left--)
                targets[edges++] = random_below(graph.count);
            first_edge[node + 1] = edges;
        }
        check(&graph);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_random_graphs)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
