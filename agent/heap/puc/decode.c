/* Values, strings and tables. */
#include "agent/heap/puc/puc_heap.h"

enum {
    TABLE_FLAGS = 10,
    TABLE_COUNT = 12,
    TABLE_LATE_COUNT = 56,
    LIMIT_IS_NOT_SIZE = 0x80, /* 5.4: the array's size is then the next power of two */
    MAX_LOG_SIZE = 31,
    ARRAY_HINT = 4, /* 5.5: lies between the values, which run downwards, and their tags */
};

static const struct puc_heap *puc_of(const struct script_heap *heap)
{
    return (const struct puc_heap *)heap;
}

static struct script_value value_of(const struct puc_heap *heap, uint64_t bits, uint8_t tag)
{
    static const uint8_t kinds[] = {[PUC_TYPE_STRING] = SCRIPT_STRING,
                                    [PUC_TYPE_TABLE] = SCRIPT_TABLE,
                                    [PUC_TYPE_FUNCTION] = SCRIPT_FUNCTION,
                                    [PUC_TYPE_USERDATA] = SCRIPT_USERDATA,
                                    [PUC_TYPE_THREAD] = SCRIPT_THREAD};
    unsigned type = tag & PUC_TYPE_MASK;
    return type >= PUC_TYPE_STRING && type <= PUC_TYPE_THREAD &&
                   (heap->version == 501 || tag & PUC_COLLECTABLE)
               ? (struct script_value){bits, kinds[type]}
               : (struct script_value){0};
}

static struct script_value value_at(const struct script_heap *heap, const uint8_t *bytes)
{
    return value_of(puc_of(heap), bytes_u64(bytes, 0), bytes[PUC_VALUE_TAG]);
}

static bool entry_at(const struct script_heap *script, const uint8_t *node,
                     struct script_value *key, struct script_value *value)
{
    const struct puc_heap *heap = puc_of(script);
    if (!(node[PUC_VALUE_TAG] & PUC_TYPE_MASK))
        return false;
    *key = value_of(heap, bytes_u64(node, PUC_NODE_KEY), node[heap->vm.layout->node_key_tag]);
    *value = value_at(script, node);
    return true;
}

const uint8_t *puc_object_at(const struct puc_heap *heap, uint64_t address, enum script_kind kind)
{
    const struct puc_layout *layout = heap->vm.layout;
    uint64_t size = kind == SCRIPT_STRING     ? layout->string_text
                    : kind == SCRIPT_TABLE    ? puc_table_size(heap)
                    : kind == SCRIPT_FUNCTION ? layout->closure.target + sizeof(uint64_t)
                    : kind == SCRIPT_USERDATA ? heap->layout->userdata.size
                    : kind == SCRIPT_THREAD   ? layout->state.error_jump + sizeof(uint64_t)
                    : kind == SCRIPT_PROTO    ? layout->proto.size
                                              : heap->layout->upvalue_size;
    return image_at(heap->script.image, address, size);
}

static struct span string_at(const struct script_heap *script, uint64_t address)
{
    const struct puc_heap *heap = puc_of(script);
    const uint8_t *string = puc_object_at(heap, address, SCRIPT_STRING), *bytes;
    if (!string || (string[PUC_OBJECT_TAG] & PUC_TYPE_MASK) != PUC_TYPE_STRING)
        return (struct span){"", 0};
    uint64_t length = puc_string_length(heap->vm.layout, string),
             text = address + heap->vm.layout->string_text;
    if (heap->version >= 505 && string[PUC_OBJECT_TAG] == PUC_TAG_LONG_STRING)
        text = image_u64(script->image, text);
    bytes = image_at(script->image, text, length);
    return bytes ? (struct span){(const char *)bytes, length} : (struct span){"", 0};
}

/* The one node that all empty tables share is a constant in the interpreter's file. */
static struct script_table table_at(const struct script_heap *script, uint64_t address)
{
    const struct puc_layout *layout = puc_of(script)->vm.layout;
    const uint8_t *table = puc_object_at(puc_of(script), address, SCRIPT_TABLE);
    if (!table || table[PUC_OBJECT_TAG] != PUC_TYPE_TABLE ||
        table[PUC_TABLE_LOG_SIZE] > MAX_LOG_SIZE)
        return (struct script_table){0};
    uint64_t count = UINT64_C(1) << table[PUC_TABLE_LOG_SIZE];
    uint64_t first = bytes_u64(table, layout->table_nodes);
    const uint8_t *nodes = module_contains(puc_of(script)->vm.module, first)
                               ? NULL
                               : image_array(script->image, first, count, layout->node_size);
    return (struct script_table){bytes_u64(table, layout->table_metatable), nodes,
                                 nodes ? count : 0, layout->node_size};
}

struct puc_array puc_array_of(const struct puc_heap *heap, const uint8_t *table)
{
    uint64_t address = bytes_u64(table, heap->vm.layout->table_nodes - sizeof(uint64_t));
    uint64_t count =
        bytes_u32(table, puc_table_size(heap) > TABLE_LATE_COUNT ? TABLE_LATE_COUNT : TABLE_COUNT);
    if (heap->version == 504 && table[TABLE_FLAGS] & LIMIT_IS_NOT_SIZE && count > 1)
        count = UINT64_C(2) << (63 - __builtin_clzll(count - 1));
    uint64_t below = heap->version >= 505 ? count * sizeof(uint64_t) : 0;
    uint64_t size = below ? below + ARRAY_HINT + count : count * PUC_VALUE_SIZE;
    const uint8_t *bytes = count ? image_at(heap->script.image, address - below, size) : NULL;
    return bytes ? (struct puc_array){bytes + below, count, size} : (struct puc_array){0};
}

struct script_value puc_array_item(const struct puc_heap *heap, struct puc_array array,
                                   uint64_t index)
{
    if (heap->version < 505)
        return value_at(&heap->script, array.bytes + index * PUC_VALUE_SIZE);
    return value_of(heap, bytes_u64(array.bytes - (index + 1) * sizeof(uint64_t), 0),
                    array.bytes[ARRAY_HINT + index]);
}

const struct script_decoder puc_decoder = {true,     PUC_VALUE_SIZE, value_at,
                                           entry_at, table_at,       string_at};
const struct script_decoder puc_51_decoder = {false,    PUC_VALUE_SIZE, value_at,
                                              entry_at, table_at,       string_at};
