#include "agent/session/script_labels.h"

#include "agent/session/sample_labels.h"
#include "agent/symbols/label_store.h"
#include "collapse/base/alloc.h"
#include "collapse/base/table.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_WARNINGS = 16 /* a script may make up keys, and other warnings need room too */
};

struct script_labels {
    struct session *session;
    struct table *keys;   /* of this period -> how many values it has */
    struct table *values; /* a key's number, and then a value */
    struct table *found;  /* the keys that were asked for, and seen */
    struct table *warned; /* of a reason and a key */
};

struct script_labels *script_labels_new(struct session *session)
{
    struct script_labels *labels = alloc_zeroed(1, sizeof *labels);
    *labels = (struct script_labels){session, table_new(sizeof(uint32_t)), table_new(0),
                                     table_new(0), table_new(0)};
    return resolver_labels(session->resolver)->rules = labels;
}

void script_labels_free(struct script_labels *labels)
{
    resolver_labels(labels->session->resolver)->rules = NULL;
    table_free(labels->keys);
    table_free(labels->values);
    table_free(labels->found);
    table_free(labels->warned);
    free(labels);
}

void script_labels_begin_period(struct script_labels *labels)
{
    table_free(labels->keys);
    table_free(labels->values);
    labels->keys = table_new(sizeof(uint32_t));
    labels->values = table_new(0);
}

/* Once for each reason and key, and only if the output would have shown the label. */
static bool should_warn(struct script_labels *labels, char reason, const char *key)
{
    const struct session *session = labels->session;
    char mark[1 + LABELS_LONGEST_KEY] = {reason};
    bool is_new = false;
    memcpy(mark + 1, key, strnlen(key, sizeof mark - 1));
    if (table_count(labels->warned) < MOST_WARNINGS &&
        (session->keeps_labels || sample_labels_asked_for(&session->options, key)))
        table_add(labels->warned, mark, sizeof mark, &is_new);
    return is_new;
}

/* Frames, --by and --where tell where a key ends by a space, a comma or an equals sign. */
static bool is_allowed(struct script_labels *labels, const char *key)
{
    bool is_own = labels_rank(key) != LABELS_OTHER_RANK, is_word = *key != '#';
    for (const char *at = key; *at; at++)
        is_word &= (unsigned char)*at > ' ' && !strchr(",=;", *at);
    if ((is_own || !is_word) && should_warn(labels, 'k', key))
        session_warn(labels->session, "a script's label '%s' is left out: %s", key,
                     is_own ? "that key is luasamp's own"
                            : "a key has no space, comma, semicolon or =, and no # first");
    return is_word && !is_own;
}

/* NULL if there is no room for the key either. */
static const char *admit(struct script_labels *labels, const char *key, const char *value)
{
    struct session *session = labels->session;
    uint32_t number = table_find(labels->keys, key, strlen(key));
    if (number == TABLE_ABSENT) {
        bool is_asked_for = sample_labels_asked_for(&session->options, key);
        if (table_count(labels->keys) >= SCRIPT_LABELS_MOST_KEYS && !is_asked_for) {
            if (should_warn(labels, 'n', ""))
                session_warn(session,
                             "scripts use over %d keys of labels, so the rest are left out",
                             SCRIPT_LABELS_MOST_KEYS);
            return NULL;
        }
        number = table_add(labels->keys, key, strlen(key), NULL);
    }
    char entry[sizeof number + LABELS_LONGEST_VALUE];
    size_t size = strnlen(value, LABELS_LONGEST_VALUE);
    uint32_t *count = table_value(labels->keys, number);
    memcpy(mempcpy(entry, &number, sizeof number), value, size);
    if (strcmp(value, SCRIPT_LABELS_OTHER) == 0 ||
        table_find(labels->values, entry, sizeof number + size) != TABLE_ABSENT)
        return value;
    if (*count < SCRIPT_LABELS_MOST_VALUES) {
        table_add(labels->values, entry, sizeof number + size, NULL);
        ++*count;
        return value;
    }
    if (should_warn(labels, 'v', key))
        session_warn(session,
                     "the label %s has over %d values, so the later ones are " SCRIPT_LABELS_OTHER
                     "; --where %s=VALUE finds any of them",
                     key, SCRIPT_LABELS_MOST_VALUES, key);
    return SCRIPT_LABELS_OTHER;
}

/* The request's path comes last, so a script's own `uri` wins. */
static size_t add(struct script_labels *labels, struct label label, struct label *items,
                  size_t count)
{
    struct session *session = labels->session;
    if (*label.key ? !is_allowed(labels, label.key) : !session->options.settings.uri)
        return count;
    label.key = *label.key ? label.key : LABEL_URI;
    if (*labels_value((struct labels){items, count}, label.key))
        return count;
    if (!*label.value && should_warn(labels, 'l', label.key))
        session_warn(session,
                     "a value of the label %s is over %d bytes long or holds a NUL, so it "
                     "is " SCRIPT_LABELS_OTHER,
                     label.key, LABELS_LONGEST_VALUE);
    if (sample_labels_asked_for(&session->options, label.key))
        table_add(labels->found, label.key, strlen(label.key), NULL);
    items[count] =
        (struct label){label.key, *label.value ? label.value : SCRIPT_LABELS_OTHER, NULL};
    return count + 1;
}

/* The text comes from the process, and may be anything. */
static size_t parse(struct script_labels *labels, struct span text, struct label *items,
                    size_t count)
{
    const char *at = text.bytes, *end = at + text.size;
    for (unsigned i = 0; i < LABELS_MOST_SENT && at < end; i++) {
        struct label label = {.key = at, .value = at + strlen(at) + 1};
        if (label.value >= end || strlen(label.key) > LABELS_LONGEST_KEY ||
            strlen(label.value) > LABELS_LONGEST_VALUE)
            break;
        at = label.value + strlen(label.value) + 1;
        count = add(labels, label, items, count);
    }
    return count;
}

size_t script_labels_append(struct resolver *resolver, uint64_t key, struct label *items,
                            size_t count)
{
    struct resolver_labels *shared = resolver_labels(resolver);
    struct script_labels *labels = shared->rules;
    if (!key || !labels)
        return count;
    struct span text = label_store_find(&shared->store, key);
    if (!text.bytes) {
        session_warn(labels->session, "some samples have lost their labels, which came too fast");
        return count;
    }
    size_t end = parse(labels, text, items, count);
    if (labels_satisfy((struct labels){items, end}, &labels->session->options.where))
        for (struct label *label = items + count; label < items + end; label++)
            label->value = admit(labels, label->key, label->value);
    return end;
}

static void warn_if_missing(const struct script_labels *labels, const char *key)
{
    if (labels_rank(key) != LABELS_OTHER_RANK ||
        table_find(labels->found, key, strlen(key)) != TABLE_ABSENT)
        return;
    session_warn(labels->session, "no sample had the label %s: %s", key,
                 strcmp(key, LABEL_URI) == 0
                     ? "nginx was not seen at work on an HTTP request whose layout could be checked"
                     : "a script sets it with luasamp.lua or Luasamp.pm");
}

void script_labels_warn_of_missing(const struct script_labels *labels)
{
    const struct options *options = &labels->session->options;
    for (size_t i = 0; i < options->by.count; i++)
        warn_if_missing(labels, options->by.keys[i]);
    for (size_t i = 0; i < options->where.count; i++)
        warn_if_missing(labels, options->where.conditions[i].key);
}
