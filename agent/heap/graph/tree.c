#include "agent/heap/graph/tree.h"

#include "collapse/base/alloc.h"
#include "preload/walk/hash.h"

#include <stdlib.h>

static uint32_t add_node(struct tree *tree, struct tree_node node)
{
    tree->nodes = alloc_grow(tree->nodes, &tree->capacity, tree->count + 1, sizeof node);
    tree->nodes[tree->count] = node;
    return (uint32_t)tree->count++;
}

void tree_init(struct tree *tree)
{
    *tree = (struct tree){.links = table_new(sizeof(uint32_t))};
    add_node(tree, (struct tree_node){0});
}

void tree_free(struct tree *tree)
{
    table_free(tree->links);
    free(tree->nodes);
}

uint32_t tree_find(struct tree *tree, uint32_t parent, uint32_t step)
{
    const uint32_t key[] = {parent, step};
    struct tree_link *recent =
        &tree->recent[hash_word(parent, (uint64_t)step << 32) >> (64 - TREE_RECENT_BITS)];
    if (recent->parent == parent && recent->step == step && recent->node_plus_one)
        return recent->node_plus_one - 1;
    uint32_t link = table_find(tree->links, key, sizeof key);
    if (link == TABLE_ABSENT)
        return TREE_NONE;
    uint32_t node = *(const uint32_t *)table_value(tree->links, link);
    *recent = (struct tree_link){parent, step, node + 1};
    return node;
}

void tree_link(struct tree *tree, uint32_t parent, uint32_t step, uint32_t node)
{
    const uint32_t key[] = {parent, step};
    *(uint32_t *)table_value(tree->links, table_add(tree->links, key, sizeof key, NULL)) = node;
}

uint32_t tree_child(struct tree *tree, uint32_t parent, uint32_t step)
{
    uint32_t node = tree_find(tree, parent, step);
    if (node == TREE_NONE) {
        node = add_node(tree,
                        (struct tree_node){parent, step, .depth = tree->nodes[parent].depth + 1});
        tree_link(tree, parent, step, node);
    }
    return node;
}

uint32_t tree_common(const struct tree *tree, uint32_t one, uint32_t other)
{
    while (one != other) {
        if (one > other)
            one = tree->nodes[one].parent;
        else
            other = tree->nodes[other].parent;
    }
    return one;
}
