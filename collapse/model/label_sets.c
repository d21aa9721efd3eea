#include "collapse/model/label_sets.h"

#include "collapse/base/alloc.h"
#include "collapse/base/buffer.h"
#include "collapse/base/table.h"
#include "collapse/base/text.h"

#include <stdlib.h>
#include <string.h>

struct label_sets {
    struct table *texts; /* each has one address */
    struct table *held;  /* the key is an array of struct label */
    struct table *given; /* the texts of a set as it came, end to end -> its number in `held` */
    struct buffer key;
};

struct label_sets *label_sets_new(void)
{
    struct label_sets *sets = alloc_zeroed(1, sizeof *sets);
    sets->texts = table_new(0);
    sets->held = table_new(0);
    sets->given = table_new(sizeof(uint32_t));
    return sets;
}

void label_sets_free(struct label_sets *sets)
{
    table_free(sets->texts);
    table_free(sets->held);
    table_free(sets->given);
    free(sets->key.bytes);
    free(sets);
}

/* luasamp's own labels read as their frames do. Others keep their semicolons. */
static const char *hold_text(struct label_sets *sets, const char *key, const char *text)
{
    char *clean = labels_rank(key) == LABELS_OTHER_RANK ? text_printable(text, strlen(text))
                                                        : text_clean(text, strlen(text));
    uint32_t number = table_add(sets->texts, clean, strlen(clean), NULL);
    free(clean);
    return table_key(sets->texts, number, NULL);
}

static int by_key(const void *left_label, const void *right_label)
{
    const struct label *left = left_label, *right = right_label;
    size_t left_rank = labels_rank(left->key), right_rank = labels_rank(right->key);
    if (left_rank != right_rank)
        return left_rank < right_rank ? -1 : 1;
    int order = strcmp(left->key, right->key);
    return order ? order : strcmp(left->value, right->value);
}

static uint32_t hold(struct label_sets *sets, struct labels labels)
{
    struct label *items = alloc_zeroed(labels.count, sizeof *items);
    size_t count = 0;
    for (size_t i = 0; i < labels.count; i++) {
        struct label label = labels.items[i];
        if (label.value && *label.value)
            items[count++] = (struct label){
                .key = hold_text(sets, label.key, label.key),
                .value = hold_text(sets, label.key, label.value),
                .unit = label.unit ? hold_text(sets, label.key, label.unit) : NULL,
            };
    }
    qsort(items, count, sizeof *items, by_key);
    uint32_t number = table_add(sets->held, items, count * sizeof *items, NULL);
    free(items);
    return number;
}

uint32_t label_sets_intern(struct label_sets *sets, struct labels labels)
{
    sets->key.size = 0;
    for (size_t i = 0; i < labels.count; i++) {
        struct label label = labels.items[i];
        if (!label.value)
            continue;
        buffer_append(&sets->key, label.unit ? "#" : "", 1);
        buffer_append(&sets->key, label.key, strlen(label.key) + 1);
        buffer_append(&sets->key, label.value, strlen(label.value) + 1);
        buffer_append(&sets->key, label.unit, label.unit ? strlen(label.unit) + 1 : 0);
    }
    bool added;
    uint32_t *number =
        table_value(sets->given, table_add(sets->given, sets->key.bytes, sets->key.size, &added));
    if (added)
        *number = hold(sets, labels);
    return *number;
}

struct labels label_sets_at(const struct label_sets *sets, uint32_t number)
{
    size_t size;
    const struct label *items = table_key(sets->held, number, &size);
    return (struct labels){items, size / sizeof *items};
}
