#include "collapse/model/by_label.h"

#include "collapse/base/alloc.h"
#include "collapse/base/buffer.h"
#include "collapse/base/text.h"
#include "collapse/model/copy.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_LISTED = 12,
    LIST_SIZE = 400,
};

/* What a frame says: labels_frame in reverse. */
struct shown {
    char *key; /* NULL if it shows no label; owns the other texts */
    const char *value, *tid;
};

struct finder {
    struct shown *of_frames;
    uint32_t frame_count;
    struct buffer labels, frames; /* of the stack in hand */
    struct profile *profile;
    const struct labels_by *by;
    const struct labels_where *where;
};

/* In a folded file `[route home]` looks like `[tail call]`, so markers may be labels too. And
 * `[id 0x1f]` looks like an address. */
static struct shown parse_frame(const struct profile_frame *frame, bool with_markers)
{
    const char *name = frame->name;
    bool is_marker =
        frame->kind == PROFILE_MARKER || (frame->kind == PROFILE_NATIVE && !strstr(name, "+0x"));
    if ((frame->kind != PROFILE_ROOT && (!is_marker || !with_markers)) || name[0] != '[' ||
        !text_ends_with(name, "]") || !strchr(name, ' '))
        return (struct shown){0};
    char *rest = alloc_format("%.*s", (int)strlen(name) - 2, name + 1);
    struct shown shown = {.key = strsep(&rest, " ")};
    size_t digits = strspn(rest, "0123456789");
    if (strcmp(shown.key, LABEL_THREAD) == 0 && digits && strchr(" ", rest[digits]))
        shown.tid = strsep(&rest, " ");
    shown.value = rest;
    return shown;
}

static struct finder finder_new(const struct profile *profile, bool with_markers)
{
    struct finder finder = {.frame_count = profile_frame_count(profile)};
    finder.of_frames = alloc_zeroed(finder.frame_count, sizeof *finder.of_frames);
    for (uint32_t i = 0; i < finder.frame_count; i++)
        finder.of_frames[i] = parse_frame(profile_frame(profile, i), with_markers);
    return finder;
}

static void finder_free(struct finder *finder)
{
    for (uint32_t i = 0; i < finder->frame_count; i++)
        free(finder->of_frames[i].key);
    free(finder->of_frames);
    free(finder->labels.bytes);
    free(finder->frames.bytes);
}

/* The stack's own labels, and then those that its frames show. */
static struct labels find_labels(struct finder *finder, const struct profile_stack *stack)
{
    struct buffer *found = &finder->labels;
    found->size = 0;
    buffer_append(found, stack->labels.items, stack->labels.count * sizeof(struct label));
    for (size_t i = 0; i < stack->depth; i++) {
        const struct shown *shown = &finder->of_frames[stack->frames[i]];
        if (shown->tid)
            buffer_append(found, &(struct label){LABEL_TID, shown->tid, NULL},
                          sizeof(struct label));
        if (shown->value)
            buffer_append(found, &(struct label){shown->key, shown->value, NULL},
                          sizeof(struct label));
    }
    return (struct labels){(const struct label *)found->bytes, found->size / sizeof(struct label)};
}

/* Takes the set. */
static char *list_of(struct table *set)
{
    struct buffer list = {0};
    uint32_t listed = 0, count = table_count(set);
    for (; listed < count && listed < MAX_LISTED && list.size < LIST_SIZE; listed++)
        buffer_append_item(&list, table_key(set, listed, NULL));
    table_free(set);
    if (listed == count)
        return list.bytes;
    char *shortened = alloc_format("%s and %u more", list.bytes, count - listed);
    free(list.bytes);
    return shortened;
}

char *by_label_list(const struct profile *profile, const char *key)
{
    struct finder finder = finder_new(profile, key != NULL);
    struct table *set = table_new(0);
    for (uint32_t i = 0; i < profile_stack_count(profile); i++) {
        struct profile_stack stack = profile_stack(profile, i);
        struct labels labels = find_labels(&finder, &stack);
        for (const struct label *label = labels.items; label < labels.items + labels.count;
             label++) {
            const char *text = key ? label->value : label->key;
            if (!key || strcmp(label->key, key) == 0)
                table_add(set, text, strlen(text), NULL);
        }
    }
    finder_free(&finder);
    return list_of(set);
}

uint32_t *by_label_numbers(const struct profile *profile, const char *key, struct table *values)
{
    struct finder finder = finder_new(profile, true);
    uint32_t *numbers = alloc_zeroed(profile_stack_count(profile) + 1, sizeof *numbers);
    for (uint32_t i = 0; i < profile_stack_count(profile); i++) {
        struct profile_stack stack = profile_stack(profile, i);
        const char *value = labels_value(find_labels(&finder, &stack), key);
        numbers[i] = *value ? table_add(values, value, strlen(value), NULL) : TABLE_ABSENT;
    }
    finder_free(&finder);
    return numbers;
}

static bool has_frame_for(const struct finder *finder, const struct profile_stack *stack,
                          const char *key)
{
    for (size_t i = 0; i < stack->depth; i++) {
        const char *shown = finder->of_frames[stack->frames[i]].key;
        if (shown && strcmp(shown, key) == 0)
            return true;
    }
    return false;
}

/* The process's name comes before every key. */
static bool comes_before(const struct finder *finder, uint32_t frame, const char *key)
{
    const char *shown = finder->of_frames[frame].key;
    return profile_frame(finder->profile, frame)->kind == PROFILE_ROOT &&
           (!shown || labels_rank(shown) <= labels_rank(key));
}

static void add_roots(struct profile_stack *stack, void *context)
{
    struct finder *finder = context;
    struct labels labels = find_labels(finder, stack);
    struct buffer *frames = &finder->frames;
    size_t copied = frames->size = 0;
    for (size_t i = 0; i < finder->by->count; i++) {
        const char *key = finder->by->keys[i];
        char text[LABELS_FRAME_SIZE];
        if (has_frame_for(finder, stack, key) || !labels_frame(labels, key, text))
            continue;
        for (; copied < stack->depth && comes_before(finder, stack->frames[copied], key); copied++)
            buffer_append(frames, &stack->frames[copied], sizeof(uint32_t));
        uint32_t root = profile_intern(finder->profile,
                                       &(struct profile_frame){.kind = PROFILE_ROOT, .name = text});
        buffer_append(frames, &root, sizeof root);
    }
    buffer_append(frames, stack->frames + copied, (stack->depth - copied) * sizeof(uint32_t));
    stack->frames = (const uint32_t *)frames->bytes;
    stack->depth = frames->size / sizeof(uint32_t);
}

struct profile *by_label_split(struct profile *profile, const struct labels_by *by)
{
    struct finder finder = finder_new(profile, true);
    finder.profile = profile;
    finder.by = by;
    struct profile *split = copy_profile(profile, add_roots, &finder);
    finder_free(&finder);
    return split;
}

static void drop_unless_satisfying(struct profile_stack *stack, void *context)
{
    struct finder *finder = context;
    if (!labels_satisfy(find_labels(finder, stack), finder->where))
        *stack = COPY_DROPPED;
}

struct profile *by_label_filter(const struct profile *profile, const struct labels_where *where)
{
    struct finder finder = finder_new(profile, true);
    finder.where = where;
    struct profile *kept = copy_filtered(profile, drop_unless_satisfying, &finder);
    finder_free(&finder);
    return kept;
}
