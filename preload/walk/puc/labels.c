#include "preload/walk/puc/labels.h"

#include "preload/walk/lua/labels.h"
#include "preload/walk/puc/heap.h"
#include "preload/walk/puc/proof.h"

enum {
    LONGEST_NODE = 40,
    NODE_NEXT_POINTER = 32, /* up to 5.2; then it is a distance */
    NODE_NEXT_53 = 28,
    NODE_NEXT_54 = 12,
};

static uint64_t next_node(const struct puc_layout *layout, uint64_t address, const uint8_t *node)
{
    if (layout->version < 503)
        return bytes_u64(node, NODE_NEXT_POINTER);
    int64_t distance =
        (int32_t)bytes_u32(node, layout->version == 503 ? NODE_NEXT_53 : NODE_NEXT_54);
    return distance ? address + (uint64_t)(distance * layout->node_size) : 0;
}

/* The table that another has under a table or a coroutine; or 0. */
static uint64_t table_at(const struct heap *heap, uint64_t table, uint64_t key, unsigned key_type)
{
    const struct puc_layout *layout = ((const struct puc *)heap->vm)->layout;
    struct heap_table parts;
    uint8_t node[LONGEST_NODE];
    if (!heap->reader->read_table(heap, table, &parts) || parts.node_size > sizeof node)
        return 0;
    uint64_t address = parts.nodes + (uint32_t)key % ((parts.count - 1) | 1) * parts.node_size;
    for (unsigned i = 0; i < LABELS_LONGEST_CHAIN && memory_is_pointer(address) &&
                         memory_read(heap->memory, address, node, parts.node_size);
         i++, address = next_node(layout, address, node))
        if (bytes_u64(node, PUC_NODE_KEY) == key &&
            (node[layout->node_key_tag] & PUC_TYPE_MASK) == key_type)
            return (node[PUC_VALUE_TAG] & PUC_TYPE_MASK) == PUC_TYPE_TABLE ? bytes_u64(node, 0) : 0;
    return 0;
}

static struct label_text read_string(const struct heap *heap, uint64_t string)
{
    const struct puc_layout *layout = ((const struct puc *)heap->vm)->layout;
    uint8_t head[PUC_OBJECT_SIZE];
    struct label_text text = {.address = heap_text(heap, string)};
    if (!text.address || !memory_read(heap->memory, string, head, layout->string_text))
        return (struct label_text){0};
    text.size = puc_string_length(layout, head);
    return text;
}

void puc_read_labels(struct walk *walk, const struct runtime *runtime, struct label_texts *texts)
{
    if (!walk->state)
        return;
    struct puc vm = puc_open(walk, runtime);
    struct puc_value registry;
    struct puc_state state;
    state.global = walk->global;
    if ((!vm.layout->version && !puc_proof_recall(&vm, runtime) &&
         !puc_proof_by_state(&vm, walk->state)) ||
        (walk->state_runtime != runtime && !puc_state_read(&vm, walk->state, &state)) ||
        !puc_value_read(&vm, state.global + vm.layout->global_registry, &registry) ||
        !puc_value_is(registry, PUC_TYPE_TABLE))
        return;
    struct heap heap = puc_heap_of_tables(&vm, state.global);
    uint64_t sets = table_at(&heap, registry.bits, registry.bits, PUC_TYPE_TABLE);
    uint64_t earlier = sets ? table_at(&heap, sets, sets, PUC_TYPE_TABLE) : 0;
    if (!earlier)
        return;
    uint64_t set = vm.layout->version == 501 && state.global - walk->state < PUC_MAIN_BEFORE_GLOBAL
                       ? table_at(&heap, sets, registry.bits, PUC_TYPE_TABLE)
                       : table_at(&heap, sets, walk->state, PUC_TYPE_THREAD);
    if (!set && walk->has_ended_work)
        set = table_at(&heap, earlier, walk->state, PUC_TYPE_THREAD);
    labels_add_set(walk, texts, &heap, set, read_string);
}
