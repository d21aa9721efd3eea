#include "collapse/model/profile.h"

#include "collapse/base/alloc.h"
#include "collapse/base/buffer.h"
#include "collapse/base/table.h"
#include "collapse/base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct frame_key {
    uint32_t kind, name, file, line, start_line;
};

struct stored_frame {
    struct profile_frame frame;
    const char *text;
};

/* A set as it was given, which may be unclean or out of order, or one that the profile holds. */
struct stored_labels {
    uint32_t number;      /* of the set that the profile holds for it */
    struct labels labels; /* of such a set */
};

struct profile {
    struct profile_header header;
    struct table *strings;     /* text, clean or not -> the number of its clean form */
    struct table *frames;      /* frame_key -> stored_frame */
    struct table *labels;      /* a set's texts, end to end -> stored_labels */
    struct table *label_texts; /* a set */
    struct table *stacks;      /* the labels' number, then the frames' -> weight */
    struct table *comments;    /* a set, in order */
    struct buffer key;         /* for a look-up */
    struct profile_event *events;
    size_t event_count, event_capacity;
    uint64_t total, unsampled;
};

/* Number 0 is "". */
static uint32_t intern_string(struct profile *profile, const char *text)
{
    if (!text || !*text)
        return 0;
    bool added;
    size_t size = strlen(text);
    uint32_t *number =
        table_value(profile->strings, table_add(profile->strings, text, size, &added));
    if (added) {
        char *clean = text_clean(text, size);
        *number = table_add(profile->strings, clean, strlen(clean), NULL);
        *(uint32_t *)table_value(profile->strings, *number) = *number;
        free(clean);
    }
    return *number;
}

static const char *string_at(const struct profile *profile, uint32_t number)
{
    return table_key(profile->strings, number, NULL);
}

struct profile *profile_new(void)
{
    struct profile *profile = alloc_zeroed(1, sizeof *profile);
    profile->strings = table_new(sizeof(uint32_t));
    profile->frames = table_new(sizeof(struct stored_frame));
    profile->labels = table_new(sizeof(struct stored_labels));
    profile->label_texts = table_new(0);
    profile->stacks = table_new(sizeof(uint64_t));
    profile->comments = table_new(0);
    table_add(profile->strings, "", 0, NULL);
    return profile;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    table_free(profile->strings);
    table_free(profile->frames);
    for (uint32_t i = 0; i < table_count(profile->labels); i++)
        free((void *)((struct stored_labels *)table_value(profile->labels, i))->labels.items);
    table_free(profile->labels);
    table_free(profile->label_texts);
    table_free(profile->stacks);
    table_free(profile->comments);
    free(profile->key.bytes);
    free(profile->events);
    free(profile);
}

struct profile_header *profile_header(const struct profile *profile)
{
    struct profile_header *header = (struct profile_header *)&profile->header;
    if (header->unit && !header->mode)
        header->mode = &modes[header->unit - 1];
    if (header->mode && !header->unit)
        header->unit = (enum profile_unit)(header->mode - modes + 1);
    return header;
}

/* Readers of folded lines drop spaces at either end, and take "worker 3" for a name and a count.
 * Such spaces become underscores. */
static void protect_spaces(char *text)
{
    size_t end = strlen(text), at = end;
    while (at > 0 && strchr("0123456789.", text[at - 1]))
        at--;
    if (at > 0 && text[at - 1] == ' ' && text[at] != '.')
        text[at - 1] = '_';
    if (text[0] == ' ')
        text[0] = '_';
}

bool profile_named_by_place(const struct profile_frame *frame)
{
    char *place = alloc_format("%s:%u", frame->file, frame->line);
    bool named = *frame->file && text_ends_with(frame->name, place);
    free(place);
    return named;
}

static const char *intern_frame_text(struct profile *profile, const struct profile_frame *frame)
{
    const char *suffix = frame->kind == PROFILE_KERNEL ? "_[k]" : "";
    char *text = *frame->file && !profile_named_by_place(frame)
                     ? alloc_format("%s (%s:%u)%s", frame->name, frame->file, frame->line, suffix)
                     : alloc_format("%s%s", frame->name, suffix);
    protect_spaces(text);
    uint32_t number = intern_string(profile, text);
    free(text);
    return string_at(profile, number);
}

uint32_t profile_intern(struct profile *profile, const struct profile_frame *frame)
{
    const char *name = frame->name && *frame->name ? frame->name : "[unknown]";
    struct frame_key key = {frame->kind, intern_string(profile, name),
                            intern_string(profile, frame->file), frame->line, frame->start_line};
    if (!key.file)
        key.line = key.start_line = 0;
    if (!key.file && strcmp(name, PROFILE_NOT_SAMPLED) == 0)
        key.kind = PROFILE_MARKER; /* whatever a file that passed through other tools calls it */
    bool added;
    uint32_t number = table_add(profile->frames, &key, sizeof key, &added);
    if (added) {
        struct stored_frame *stored = table_value(profile->frames, number);
        stored->frame =
            (struct profile_frame){key.kind, string_at(profile, key.name),
                                   string_at(profile, key.file), key.line, key.start_line};
        stored->text = intern_frame_text(profile, &stored->frame);
    }
    return number;
}

static uint32_t add_labels(struct profile *profile, struct labels labels, bool *added)
{
    struct buffer *key = &profile->key;
    key->size = 0;
    for (size_t i = 0; i < labels.count; i++) {
        const struct label *label = &labels.items[i];
        if (!label->value || !*label->value)
            continue;
        buffer_append(key, label->key, strlen(label->key) + 1);
        buffer_append(key, label->value, strlen(label->value) + 1);
        buffer_append_text(key, label->unit ? "#" : "");
        buffer_append(key, label->unit ? label->unit : "",
                      label->unit ? strlen(label->unit) + 1 : 1);
    }
    return table_add(profile->labels, key->bytes, key->size, added);
}

/* Takes the text. */
static const char *keep_text(struct profile *profile, char *text)
{
    uint32_t number = table_add(profile->label_texts, text, strlen(text), NULL);
    free(text);
    return table_key(profile->label_texts, number, NULL);
}

/* luasamp's own labels read as their frames do. Others keep their semicolons. */
static struct label keep_label(struct profile *profile, struct label label)
{
    char *(*clean)(const char *, size_t) =
        labels_rank(label.key) == LABELS_OTHER_RANK ? text_printable : text_clean;
    return (struct label){
        keep_text(profile, clean(label.key, strlen(label.key))),
        keep_text(profile, clean(label.value, strlen(label.value))),
        label.unit ? keep_text(profile, clean(label.unit, strlen(label.unit))) : NULL,
    };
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

/* A set that was seen before costs one look-up. */
static uint32_t intern_labels(struct profile *profile, struct labels given)
{
    bool added;
    struct stored_labels *seen = table_value(profile->labels, add_labels(profile, given, &added));
    if (!added)
        return seen->number;
    struct label *items = alloc_zeroed(given.count, sizeof *items);
    struct labels labels = {.items = items};
    for (size_t i = 0; i < given.count; i++)
        if (given.items[i].value && *given.items[i].value)
            items[labels.count++] = keep_label(profile, given.items[i]);
    qsort(items, labels.count, sizeof *items, by_key);
    labels.pid = (uint32_t)strtoul(labels_value(labels, LABEL_PID), NULL, 10); /* OLD */
    labels.tid = (uint32_t)strtoul(labels_value(labels, LABEL_TID), NULL, 10); /* OLD */
    labels.thread = labels_value(labels, LABEL_THREAD);                        /* OLD */
    labels.service = labels_value(labels, LABEL_SERVICE);                      /* OLD */
    labels.activity = activity_of_label(labels_value(labels, LABEL_ACTIVITY)); /* OLD */
    seen->number = add_labels(profile, labels, NULL);
    struct stored_labels *held = table_value(profile->labels, seen->number);
    if (held->labels.items)
        free(items);
    else
        *held = (struct stored_labels){seen->number, labels};
    return seen->number;
}

bool profile_is_unsampled(const struct profile *profile, const struct profile_stack *stack)
{
    if (!stack->depth)
        return false;
    const struct profile_frame *leaf = profile_frame(profile, stack->frames[stack->depth - 1]);
    return leaf->kind == PROFILE_MARKER && strcmp(leaf->name, PROFILE_NOT_SAMPLED) == 0;
}

void profile_add(struct profile *profile, const struct profile_stack *stack)
{
    /* The total saturates, so no sum of weights can overflow. */
    uint64_t room = UINT64_MAX - profile->total;
    uint64_t weight = stack->weight < room ? stack->weight : room;
    if (!weight)
        return;
    bool is_unsampled = profile_is_unsampled(profile, stack);
    profile->unsampled += is_unsampled ? weight : 0;
    struct labels given = stack->labels; /* OLD */
    char pid[16], tid[16];               /* OLD */
    struct label old[] = {
        {LABEL_PID, given.pid ? pid : NULL, NULL},
        {LABEL_TID, given.tid ? tid : NULL, NULL},
        {LABEL_THREAD, given.thread, NULL},
        {LABEL_SERVICE, given.service, NULL},
        {LABEL_ACTIVITY, is_unsampled ? NULL : activity_label(given.activity), NULL}};
    if (!given.items) {
        snprintf(pid, sizeof pid, "%u", given.pid);
        snprintf(tid, sizeof tid, "%u", given.tid);
        given = (struct labels){.items = old, .count = 5};
    }
    uint32_t labels = intern_labels(profile, given);
    struct buffer *key = &profile->key;
    key->size = 0;
    buffer_append(key, &labels, sizeof labels);
    buffer_append(key, stack->frames, stack->depth * sizeof *stack->frames);
    if (!stack->depth) {
        uint32_t unknown = profile_intern(profile, &(struct profile_frame){.kind = PROFILE_MARKER});
        buffer_append(key, &unknown, sizeof unknown);
    }
    uint32_t number = table_add(profile->stacks, key->bytes, key->size, NULL);
    *(uint64_t *)table_value(profile->stacks, number) += weight;
    profile->total += weight;
    if (profile->header.keep_order) {
        profile->events = alloc_grow(profile->events, &profile->event_capacity,
                                     profile->event_count + 1, sizeof *profile->events);
        profile->events[profile->event_count++] =
            (struct profile_event){number, weight, stack->time_ns};
    }
}

static void scale_up_to_most(uint64_t *weight, uint64_t numerator, uint64_t denominator)
{
    __uint128_t scaled = ((__uint128_t)*weight * numerator + denominator / 2) / denominator;
    *weight = scaled < INT64_MAX ? (uint64_t)scaled : INT64_MAX;
}

void profile_scale(struct profile *profile, uint64_t numerator, uint64_t denominator)
{
    __uint128_t carried = denominator / 2;
    profile->total = profile->unsampled = 0;
    for (uint32_t i = 0; i < table_count(profile->stacks); i++) {
        uint64_t *weight = table_value(profile->stacks, i);
        carried += (__uint128_t)*weight * numerator;
        *weight = (uint64_t)(carried / denominator);
        carried %= denominator;
        profile->total += *weight;
        struct profile_stack stack = profile_stack(profile, i);
        profile->unsampled += profile_is_unsampled(profile, &stack) ? *weight : 0;
    }
    scale_up_to_most(&profile->header.unsampled_hidden, numerator, denominator);
    scale_up_to_most(&profile->header.unfiltered, numerator, denominator);
    profile->event_count = 0;
    profile->header.keep_order = false;
}

void profile_comment(struct profile *profile, const char *text)
{
    char *clean = text_printable(text, strlen(text));
    table_add(profile->comments, clean, strlen(clean), NULL);
    free(clean);
}

void profile_clear_comments(struct profile *profile)
{
    table_free(profile->comments);
    profile->comments = table_new(0);
}

uint32_t profile_comment_count(const struct profile *profile)
{
    return table_count(profile->comments);
}

const char *profile_comment_text(const struct profile *profile, uint32_t number)
{
    return table_key(profile->comments, number, NULL);
}

uint32_t profile_frame_count(const struct profile *profile)
{
    return table_count(profile->frames);
}

const struct profile_frame *profile_frame(const struct profile *profile, uint32_t number)
{
    return &((const struct stored_frame *)table_value(profile->frames, number))->frame;
}

const char *profile_frame_text(const struct profile *profile, uint32_t number)
{
    return ((const struct stored_frame *)table_value(profile->frames, number))->text;
}

uint32_t profile_stack_count(const struct profile *profile)
{
    return table_count(profile->stacks);
}

struct profile_stack profile_stack(const struct profile *profile, uint32_t number)
{
    size_t size;
    const uint32_t *key = table_key(profile->stacks, number, &size);
    return (struct profile_stack){
        .frames = key + 1,
        .depth = size / sizeof *key - 1,
        .labels = ((const struct stored_labels *)table_value(profile->labels, key[0]))->labels,
        .weight = *(const uint64_t *)table_value(profile->stacks, number),
    };
}

uint64_t profile_total(const struct profile *profile)
{
    return profile->total;
}

uint64_t profile_unsampled(const struct profile *profile)
{
    return profile->unsampled;
}

const struct profile_event *profile_events(const struct profile *profile, size_t *count)
{
    *count = profile->event_count;
    return profile->events;
}

const char *profile_program(const struct profile *profile)
{
    uint64_t *weights = alloc_zeroed(profile_frame_count(profile), sizeof *weights), most = 0;
    const char *program = "";
    for (uint32_t i = 0; i < profile_stack_count(profile); i++) {
        struct profile_stack stack = profile_stack(profile, i);
        const struct profile_frame *root = profile_frame(profile, stack.frames[0]);
        uint64_t weight = weights[stack.frames[0]] += stack.weight;
        if (weight > most && root->kind == PROFILE_ROOT && root->name[0] != '[') {
            most = weight;
            program = root->name;
        }
    }
    free(weights);
    return program;
}

bool profile_has_lines(const struct profile *profile)
{
    for (uint32_t i = 0; i < profile_frame_count(profile); i++)
        if (profile_frame(profile, i)->line != profile_frame(profile, i)->start_line)
            return true;
    return false;
}
