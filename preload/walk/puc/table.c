#include "preload/walk/puc/table.h"

#include <string.h>

enum {
    MAX_LOG_SIZE = 12, /* a larger table is data, not a module */
    KEY_SIZE = 16,
};

void puc_nodes_open(const struct puc *vm, struct puc_value table, struct puc_nodes *nodes)
{
    uint8_t bytes[PUC_OBJECT_SIZE];
    nodes->left = nodes->at = nodes->size = 0;
    if (!puc_value_is(table, PUC_TYPE_TABLE) || !memory_is_pointer(table.bits) ||
        !memory_read(vm->memory, table.bits, bytes, vm->layout->table_nodes + sizeof(uint64_t)) ||
        bytes[PUC_OBJECT_TAG] != PUC_TYPE_TABLE || bytes[PUC_TABLE_LOG_SIZE] > MAX_LOG_SIZE)
        return;
    nodes->next = bytes_u64(bytes, vm->layout->table_nodes);
    nodes->left = (1u << bytes[PUC_TABLE_LOG_SIZE]) * vm->layout->node_size;
}

bool puc_nodes_advance(const struct puc *vm, struct puc_nodes *nodes)
{
    uint32_t node_size = vm->layout->node_size;
    while (nodes->at < nodes->size || nodes->left) {
        if (nodes->at == nodes->size) {
            nodes->size = puc_bounded(nodes->left, PUC_NODES_BATCH / node_size * node_size);
            if (!memory_read(vm->memory, nodes->next, nodes->bytes, nodes->size))
                return false;
            nodes->at = 0;
            nodes->next += nodes->size;
            nodes->left -= nodes->size;
        }
        const uint8_t *node = nodes->bytes + nodes->at;
        nodes->address = nodes->next - nodes->size + nodes->at;
        nodes->at += node_size;
        nodes->key = bytes_u64(node, PUC_NODE_KEY);
        nodes->value = (struct puc_value){bytes_u64(node, 0), node[PUC_VALUE_TAG]};
        if ((node[vm->layout->node_key_tag] & PUC_TYPE_MASK) == PUC_TYPE_STRING &&
            nodes->value.tag & PUC_TYPE_MASK)
            return true;
    }
    return false;
}

struct puc_value puc_table_field(const struct puc *vm, struct puc_value table, const char *key)
{
    struct puc_nodes nodes;
    char text[KEY_SIZE];
    size_t size = strlen(key) + 1;
    for (puc_nodes_open(vm, table, &nodes); size <= sizeof text && puc_nodes_advance(vm, &nodes);)
        if (memory_read(vm->memory, nodes.key + vm->layout->string_text, text, size) &&
            memcmp(text, key, size) == 0)
            return nodes.value;
    return (struct puc_value){0};
}

struct puc_value puc_table_loaded(const struct puc *vm, uint64_t global)
{
    struct puc_value registry;
    if (!puc_value_read(vm, global + vm->layout->global_registry, &registry))
        return (struct puc_value){0};
    return puc_table_field(vm, registry, "_LOADED");
}
