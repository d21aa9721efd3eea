/* The names of steps, and which keys merge.
 *
 * A key is either a word of the program, as `users` is, or data, as a session's token is. Data
 * merges into [*]. That is decided by the key and its own table, as far as possible by what stays
 * the same while the table grows, so that two snapshots agree. */
#include "agent/heap/graph/objects.h"

#include "collapse/base/alloc.h"
#include "collapse/base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_RECORD_KEYS = 64,  /* a table with more is a map */
    MAX_NAMED_KEYS = 1000, /* in one with more, even a word of the program is there as data */
    MAX_NUMBERED_KEYS = 3, /* x1 and x2 are fields; with a few more they are a series */
    MAX_DIGITS = 3,        /* sha256 */
    MAX_KEY_SIZE = 64,
    MAX_TEXT_SIZE = 1024,
    MAX_KNOWN_KEYS = 100 * 1000,
};

static bool is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

static size_t count_digits(struct span key)
{
    size_t count = 0;
    for (size_t i = 0; i < key.size && i < MAX_KEY_SIZE; i++)
        count += is_digit(key.bytes[i]);
    return count;
}

bool step_has_digit(struct span key)
{
    return count_digits(key) != 0;
}

void objects_expect_keys(struct objects *objects, uint64_t count, uint64_t with_digits)
{
    objects->key_count = count;
    objects->keys_with_digits = with_digits;
}

static bool merges(const struct objects *objects, const struct step *step)
{
    struct span key = step->text;
    if (key.size > MAX_KEY_SIZE || objects->key_count > MAX_NAMED_KEYS)
        return true;
    if (step->is_name)
        return false;
    if (objects->key_count > MAX_RECORD_KEYS)
        return true;
    size_t digits = count_digits(key);
    return digits && (digits > MAX_DIGITS || digits == key.size ||
                      objects->keys_with_digits > MAX_NUMBERED_KEYS);
}

/* Others are quoted, so that no key can pass for another kind of frame. */
static bool is_plain(struct span key)
{
    for (size_t i = 0; i < key.size; i++) {
        char letter = key.bytes[i], lower = (char)(letter | ('a' - 'A'));
        if (!is_digit(letter) && letter != '_' && (lower < 'a' || lower > 'z'))
            return false;
    }
    return key.size;
}

static uint32_t intern_key(struct objects *objects, struct span key)
{
    const struct object_reader *reader = objects->reader;
    char *clean = text_clean(key.bytes, key.size);
    char *name = alloc_format(is_plain(key) ? "%s" : "\"%s\"", clean);
    uint32_t step =
        paths_intern(&objects->retention->paths,
                     &(struct path_step){
                         {reader->language, .name = name}, reader->key_before, reader->key_after});
    free(name);
    free(clean);
    return step;
}

static uint32_t step_of_key(struct objects *objects, struct span key)
{
    uint32_t number = table_find(objects->keys, key.bytes, key.size);
    if (number != TABLE_ABSENT)
        return *(const uint32_t *)table_value(objects->keys, number);
    if (table_count(objects->keys) == MAX_KNOWN_KEYS)
        return PATH_ANY;
    number = table_add(objects->keys, key.bytes, key.size, NULL);
    return *(uint32_t *)table_value(objects->keys, number) = intern_key(objects, key);
}

static uint32_t intern_frame(struct objects *objects, struct profile_frame frame)
{
    if (!frame.name || !frame.name[0])
        return PATH_NO_STEP;
    frame.kind = frame.name[0] == '[' && !frame.file ? PROFILE_MARKER : objects->reader->language;
    return paths_intern(&objects->retention->paths, &(struct path_step){.frame = frame});
}

static uint32_t step_of_text(struct objects *objects, struct span text)
{
    /* Texts and tokens share a table, and differ in size. */
    char key[MAX_TEXT_SIZE + 2 * sizeof(uint64_t) + 1];
    size_t size = text.size < MAX_TEXT_SIZE ? text.size : MAX_TEXT_SIZE;
    size_t padding = sizeof key - MAX_TEXT_SIZE;
    bool is_new;
    memcpy(key, text.bytes, size);
    memset(key + size, 0, padding);
    uint32_t *step =
        table_value(objects->tokens, table_add(objects->tokens, key, size + padding, &is_new));
    if (is_new) {
        char *name = text_clean(key, size);
        *step = intern_frame(objects, (struct profile_frame){.name = name});
        free(name);
    }
    return *step;
}

static uint32_t step_of_token(struct objects *objects, const uint64_t token[2])
{
    bool is_new;
    uint32_t *step =
        table_value(objects->tokens, table_add(objects->tokens, token, 2 * sizeof *token, &is_new));
    if (is_new) {
        struct profile_frame frame = {0};
        objects->reader->name_step(objects->self, token, &frame);
        *step = intern_frame(objects, frame);
    }
    return *step;
}

uint32_t objects_step(struct objects *objects, const struct step *step)
{
    switch (step->kind) {
    case STEP_TEXT:
        return step_of_text(objects, step->text);
    case STEP_KEY:
        return merges(objects, step) ? PATH_ANY : step_of_key(objects, step->text);
    case STEP_INDEX:
        return PATH_ANY;
    case STEP_LAZY:
        return step_of_token(objects, step->token);
    default:
        return PATH_NO_STEP;
    }
}
