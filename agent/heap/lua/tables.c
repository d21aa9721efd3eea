/* The edges of a table. */
#include "agent/heap/lua/script_heap.h"

#include <string.h>

enum {
    MAX_WORD_SIZE = 64,
    MAX_NUMBERED_NAMES = 16, /* in a namespace: utf8, md5, bit32 */
    FEW_KEYS = 32,           /* below what makes plain keys merge */
    MANY_KEYS = 2000,        /* above what makes all keys merge */
};

struct keys {
    uint64_t count, with_digits;
    bool are_names;
};

struct script_value script_field(const struct script_heap *heap, uint64_t table, const char *key)
{
    struct script_table found = heap->decoder->table_at(heap, table);
    struct script_value name, value;
    for (uint64_t i = 0; i < found.node_count; i++) {
        if (!heap->decoder->entry_at(heap, found.nodes + i * found.node_size, &name, &value) ||
            !name.object || name.kind != SCRIPT_STRING)
            continue;
        struct span text = heap->decoder->string_at(heap, name.object);
        if (text.size == strlen(key) && memcmp(text.bytes, key, text.size) == 0)
            return value;
    }
    return (struct script_value){0};
}

void script_note_constant(struct script_heap *heap, uint64_t string)
{
    struct span text = heap->decoder->string_at(heap, string);
    if (text.size && text.size <= MAX_WORD_SIZE)
        table_add(heap->words, text.bytes, text.size, NULL);
}

static struct script_weakness weakness_of(struct script_heap *heap, uint64_t metatable)
{
    if (!metatable)
        return (struct script_weakness){0};
    __auto_type recent = &heap->recent[metatable % SCRIPT_RECENT_METATABLES];
    if (recent->metatable != metatable) {
        struct span mode =
            heap->decoder->string_at(heap, script_field(heap, metatable, "__mode").object);
        size_t size = strnlen(mode.bytes, mode.size);
        recent->metatable = metatable;
        recent->weakness = (struct script_weakness){memchr(mode.bytes, 'k', size) != NULL,
                                                    memchr(mode.bytes, 'v', size) != NULL};
    }
    return recent->weakness;
}

/* A string is a value, and is never removed from a weak table. */
static bool is_weak(bool is_weak_place, struct script_value value)
{
    return is_weak_place && value.object && value.kind != SCRIPT_STRING;
}

static struct keys count_keys(const struct script_heap *heap, uint64_t address,
                              const struct script_table *table)
{
    struct keys keys = {0};
    struct script_value key, value;
    for (uint64_t i = 0; i < table->node_count && keys.count <= MANY_KEYS; i++) {
        if (!heap->decoder->entry_at(heap, table->nodes + i * table->node_size, &key, &value) ||
            !key.object || key.kind != SCRIPT_STRING)
            continue;
        keys.count++;
        keys.with_digits += step_has_digit(heap->decoder->string_at(heap, key.object));
    }
    keys.are_names = (keys.count > FEW_KEYS || keys.with_digits) &&
                     table_find(heap->namespaces, &address, sizeof address) != TABLE_ABSENT;
    return keys;
}

static struct step step_of(const struct script_heap *heap, const struct keys *keys,
                           struct script_value key, struct script_value value)
{
    if (!key.object || key.kind != SCRIPT_STRING || keys->count > MANY_KEYS)
        return (struct step){.kind = STEP_INDEX};
    struct step step = {STEP_KEY, .text = heap->decoder->string_at(heap, key.object)};
    if (step.text.size > MAX_WORD_SIZE || (keys->count <= FEW_KEYS && !keys->with_digits))
        return step;
    step.is_name = ((keys->are_names || value.kind == SCRIPT_FUNCTION) &&
                    (keys->with_digits <= MAX_NUMBERED_NAMES || !step_has_digit(step.text))) ||
                   table_find(heap->words, step.text.bytes, step.text.size) != TABLE_ABSENT;
    return step;
}

struct script_weakness script_table_edges(struct script_heap *heap, uint64_t address)
{
    struct script_table table = heap->decoder->table_at(heap, address);
    struct script_weakness weakness = weakness_of(heap, table.metatable);
    struct keys keys = count_keys(heap, address, &table);
    struct script_value key, value;
    script_edge(heap, table.metatable, "[metatable]");
    objects_expect_keys(heap->objects, keys.count, keys.with_digits);
    for (uint64_t i = 0; i < table.node_count; i++) {
        if (!heap->decoder->entry_at(heap, table.nodes + i * table.node_size, &key, &value))
            continue;
        bool has_weak_key = is_weak(weakness.keys, key);
        if (!has_weak_key)
            script_edge(heap, key.object, key.kind == SCRIPT_STRING ? NULL : "[keys]");
        if (value.object && !is_weak(weakness.values, value))
            objects_edge(heap->objects,
                         &(struct edge){value.object, step_of(heap, &keys, key, value),
                                        .key = has_weak_key && heap->decoder->has_ephemerons
                                                   ? key.object
                                                   : 0});
    }
    return weakness;
}

void script_item_edge(const struct script_heap *heap, struct script_weakness weakness,
                      struct script_value value)
{
    if (value.object && !is_weak(weakness.values, value))
        objects_edge(heap->objects, &(struct edge){value.object, .step.kind = STEP_INDEX});
}
