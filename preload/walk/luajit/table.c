#include "preload/walk/luajit/table.h"

#include <string.h>

enum {
    MAX_NODES = 4096,
    MAX_INHERITANCE = 4,
};

static bool read_table(const struct luajit *vm, uint64_t value, struct luajit_table *table)
{
    return luajit_read(vm, luajit_unbox(value, LUAJIT_TABLE), LUAJIT_TABLE, table, sizeof *table);
}

void luajit_nodes_open(const struct luajit *vm, uint64_t table, struct luajit_nodes *nodes)
{
    struct luajit_table header = {0};
    bool fits = read_table(vm, table, &header) && header.node_mask < MAX_NODES;
    nodes->next = header.nodes;
    nodes->metatable = fits ? header.metatable : 0;
    nodes->left = fits ? header.node_mask + 1 : 0;
    nodes->at = nodes->count = 0;
}

const struct luajit_node *luajit_nodes_next(const struct luajit *vm, struct luajit_nodes *nodes)
{
    for (;;) {
        while (nodes->at < nodes->count) {
            const struct luajit_node *node = &nodes->read[nodes->at++];
            if (node->value != LUAJIT_NIL && luajit_unbox(node->key, LUAJIT_STRING))
                return node;
        }
        unsigned count =
            nodes->left < LUAJIT_NODES_AT_ONCE ? (unsigned)nodes->left : LUAJIT_NODES_AT_ONCE;
        if (!count ||
            !memory_read(vm->memory, nodes->next, nodes->read, count * sizeof *nodes->read))
            return NULL;
        nodes->next += count * sizeof *nodes->read;
        nodes->left -= count;
        nodes->at = 0;
        nodes->count = count;
    }
}

static bool read_key(const struct luajit *vm, const struct luajit_node *node, char *out,
                     size_t capacity)
{
    return luajit_read_text(vm, luajit_unbox(node->key, LUAJIT_STRING), out, capacity);
}

uint64_t luajit_table_field(const struct luajit *vm, uint64_t table, const char *key)
{
    struct luajit_nodes nodes;
    char text[NAME_MAX_SIZE];
    luajit_nodes_open(vm, table, &nodes);
    for (const struct luajit_node *node; (node = luajit_nodes_next(vm, &nodes));)
        if (read_key(vm, node, text, sizeof text) && strcmp(text, key) == 0)
            return node->value;
    return 0;
}

uint64_t luajit_table_get(const struct luajit *vm, uint64_t table, uint64_t key)
{
    struct luajit_nodes nodes;
    struct luajit_table header;
    for (unsigned i = 0; i < MAX_INHERITANCE && read_table(vm, table, &header); i++) {
        luajit_nodes_open(vm, table, &nodes);
        if (!nodes.left)
            break;
        for (const struct luajit_node *node; (node = luajit_nodes_next(vm, &nodes));)
            if (luajit_unbox(node->key, LUAJIT_STRING) == key)
                return node->value;
        table = luajit_table_field(vm, luajit_box(header.metatable, LUAJIT_TABLE), "__index");
    }
    return 0;
}
