#include "preload/walk/lua/labels.h"

struct reading {
    struct walk *walk;
    struct label_texts *texts;
    const struct heap *heap;
    label_string_reader *read_string;
};

static void add_field(void *context, const struct heap_link *link)
{
    const struct reading *reading = context;
    if (link->name && link->type == HEAP_STRING)
        labels_add(reading->walk, reading->texts, reading->read_string(reading->heap, link->name),
                   reading->read_string(reading->heap, link->object));
}

void labels_add_set(struct walk *walk, struct label_texts *texts, const struct heap *heap,
                    uint64_t set, label_string_reader *read_string)
{
    heap_each_field(heap, set, add_field, &(struct reading){walk, texts, heap, read_string});
}
