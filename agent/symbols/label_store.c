#include "agent/symbols/label_store.h"

#include "collapse/base/table.h"

enum {
    GENERATION_SIZE = 8 << 20,
    ENTRY_OVERHEAD = 96, /* about what the tables take beside a text */
};

static void drop(struct label_generation *generation)
{
    if (generation->places) {
        table_free(generation->places);
        table_free(generation->texts);
    }
    *generation = (struct label_generation){0};
}

void label_store_clear(struct label_store *store)
{
    drop(&store->young);
    drop(&store->old);
}

static struct span find(const struct label_generation *generation, uint64_t key)
{
    struct span text = {0};
    uint32_t number =
        generation->places ? table_find(generation->places, &key, sizeof key) : TABLE_ABSENT;
    if (number != TABLE_ABSENT)
        text.bytes = table_key(generation->texts,
                               *(uint32_t *)table_value(generation->places, number), &text.size);
    return text;
}

static void put(struct label_generation *generation, uint64_t key, struct span text)
{
    if (!generation->places) {
        generation->places = table_new(sizeof(uint32_t));
        generation->texts = table_new(0);
    }
    bool is_new;
    uint32_t number = table_add(generation->places, &key, sizeof key, &is_new);
    if (!is_new)
        return;
    *(uint32_t *)table_value(generation->places, number) =
        table_add(generation->texts, text.bytes, text.size, NULL);
    generation->size += text.size + ENTRY_OVERHEAD;
}

void label_store_add(struct label_store *store, uint64_t key, struct span text)
{
    if (store->young.size >= GENERATION_SIZE) {
        drop(&store->old);
        store->old = store->young;
        store->young = (struct label_generation){0};
    }
    put(&store->young, key, text);
}

struct span label_store_find(struct label_store *store, uint64_t key)
{
    struct span text = find(&store->young, key);
    if (!text.bytes && (text = find(&store->old, key)).bytes)
        put(&store->young, key, text);
    return text;
}
