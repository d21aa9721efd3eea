#include "collapse/model/labels.h"

#include "collapse/base/text.h"

#include <stdio.h>
#include <string.h>

#define OWN_KEYS LABEL_PID, LABEL_TID, LABEL_THREAD, LABEL_SERVICE, LABEL_HANDLE, LABEL_ACTIVITY

const char *const labels_own_keys[] = {OWN_KEYS, NULL};
const char *const labels_known_keys[] = {OWN_KEYS, LABEL_URI, NULL};

const char *labels_value(struct labels labels, const char *key)
{
    for (size_t i = 0; i < labels.count; i++)
        if (labels.items[i].value && strcmp(labels.items[i].key, key) == 0)
            return labels.items[i].value;
    return "";
}

size_t labels_rank(const char *key)
{
    for (size_t rank = 0; labels_own_keys[rank]; rank++)
        if (strcmp(labels_own_keys[rank], key) == 0)
            return rank;
    return LABELS_OTHER_RANK;
}

static bool copy_key(char key[LABELS_KEY_SIZE], const char *text, size_t size)
{
    snprintf(key, LABELS_KEY_SIZE, "%.*s", (int)size, text);
    return size > 0 && size < LABELS_KEY_SIZE;
}

static bool insert_key(struct labels_by *by, const char key[LABELS_KEY_SIZE])
{
    size_t place = 0;
    for (; place < by->count && labels_rank(by->keys[place]) <= labels_rank(key); place++)
        if (strcmp(by->keys[place], key) == 0)
            return true;
    if (by->count == LABELS_MAX_CHOSEN)
        return false;
    memmove(by->keys + place + 1, by->keys + place, (by->count++ - place) * sizeof *by->keys);
    memcpy(by->keys[place], key, sizeof *by->keys);
    return true;
}

bool labels_by_add(struct labels_by *by, const char *list, struct error *error)
{
    for (const char *at = list;; at++) {
        char key[LABELS_KEY_SIZE] = "";
        size_t size = strcspn(at, ",");
        if (!copy_key(key, at, size))
            return error_set(error, "takes keys of labels, such as pid,thread, not '%s'", list);
        if (!insert_key(by, key))
            return error_set(error, "takes at most %d keys", LABELS_MAX_CHOSEN);
        if (!*(at += size))
            return true;
    }
}

bool labels_frame(struct labels labels, const char *key, char text[LABELS_FRAME_SIZE])
{
    /* Threads share names. */
    const char *id = strcmp(key, LABEL_THREAD) == 0 ? labels_value(labels, LABEL_TID) : "";
    const char *value = labels_value(labels, key);
    if (!*id && !*value)
        return false;
    int size =
        snprintf(text, LABELS_FRAME_SIZE, "[%s %s%s%s]", key, id, *id && *value ? " " : "", value);
    if (size >= LABELS_FRAME_SIZE)
        memcpy(text + LABELS_FRAME_SIZE - sizeof "...]", "...]", sizeof "...]");
    return true;
}

bool labels_frame_shows(const char *name, const char *key)
{
    return name[0] == '[' && text_starts_with(name + 1, key) && name[1 + strlen(key)] == ' ';
}

bool labels_where_add(struct labels_where *where, const char *condition, struct error *error)
{
    if (where->count == LABELS_MAX_CHOSEN)
        return error_set(error, "may be given at most %d times", LABELS_MAX_CHOSEN);
    const char *sign = strchr(condition, '=');
    if (!sign ||
        !copy_key(where->conditions[where->count].key, condition, (size_t)(sign - condition)))
        return error_set(error, "takes KEY=VALUE, such as service=gate, not '%s'", condition);
    where->conditions[where->count++].value = sign + 1;
    return true;
}

bool labels_satisfy(struct labels labels, const struct labels_where *where)
{
    for (size_t i = 0; i < where->count; i++)
        if (strcmp(labels_value(labels, where->conditions[i].key), where->conditions[i].value) != 0)
            return false;
    return true;
}
