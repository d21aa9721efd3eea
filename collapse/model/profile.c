#include "collapse/model/profile.h"

#include "collapse/base/alloc.h"
#include "collapse/base/buffer.h"
#include "collapse/base/table.h"
#include "collapse/base/text.h"
#include "collapse/model/label_sets.h"

#include <stdlib.h>
#include <string.h>

struct frame_key {
    uint32_t kind, name, file, line, start_line;
};

struct stored_frame {
    struct profile_frame frame;
    const char *text;
};

/* What a stack has gained. */
struct amount {
    uint64_t weight;
    int64_t *values; /* NULL unless columns are kept */
};

struct profile {
    struct profile_header header;
    struct table *strings; /* text, clean or not -> the number of its clean form */
    struct table *frames;  /* frame_key -> stored_frame */
    struct label_sets *labels;
    struct table *stacks;   /* the labels' number, then the frames' -> amount */
    struct table *comments; /* a set, in order */
    struct buffer key;      /* for a look-up */
    struct events events, column_events[PROFILE_MAX_COLUMNS];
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
    profile->labels = label_sets_new();
    profile->stacks = table_new(sizeof(struct amount));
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
    label_sets_free(profile->labels);
    for (uint32_t i = 0; i < table_count(profile->stacks); i++)
        free(((struct amount *)table_value(profile->stacks, i))->values);
    for (size_t i = 0; i < PROFILE_MAX_COLUMNS; i++)
        events_release(&profile->column_events[i]);
    table_free(profile->stacks);
    table_free(profile->comments);
    free(profile->key.bytes);
    events_release(&profile->events);
    free(profile);
}

struct profile_header *profile_header(const struct profile *profile)
{
    return (struct profile_header *)&profile->header;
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

bool profile_is_unsampled(const struct profile *profile, const struct profile_stack *stack)
{
    if (!stack->depth)
        return false;
    const struct profile_frame *leaf = profile_frame(profile, stack->frames[stack->depth - 1]);
    return leaf->kind == PROFILE_MARKER && strcmp(leaf->name, PROFILE_NOT_SAMPLED) == 0;
}

static void add_amount(const struct profile *profile, struct amount *sum, uint64_t weight,
                       const int64_t *values)
{
    const struct profile_columns *columns = &profile->header.columns;
    sum->weight += weight;
    if (!columns->are_kept)
        return;
    if (!sum->values)
        sum->values = alloc_zeroed(columns->count, sizeof *sum->values);
    for (size_t i = 0; values && i < columns->count; i++)
        if (__builtin_add_overflow(sum->values[i], values[i], &sum->values[i]))
            sum->values[i] = values[i] > 0 ? INT64_MAX : INT64_MIN;
}

uint32_t profile_add_total(struct profile *profile, const struct profile_stack *stack)
{
    /* The total saturates, so no sum of weights can overflow. */
    uint64_t room = UINT64_MAX - profile->total;
    uint64_t weight = stack->weight < room ? stack->weight : room;
    if (!weight && !(stack->values && profile->header.columns.are_kept))
        return 0;
    uint32_t labels = label_sets_intern(profile->labels, stack->labels);
    struct buffer *key = &profile->key;
    key->size = 0;
    buffer_append(key, &labels, sizeof labels);
    buffer_append(key, stack->frames, stack->depth * sizeof *stack->frames);
    if (!stack->depth) {
        uint32_t unknown = profile_intern(profile, &(struct profile_frame){.kind = PROFILE_MARKER});
        buffer_append(key, &unknown, sizeof unknown);
    }
    uint32_t number = table_add(profile->stacks, key->bytes, key->size, NULL);
    add_amount(profile, table_value(profile->stacks, number), weight, stack->values);
    profile->total += weight;
    profile->unsampled += profile_is_unsampled(profile, stack) ? weight : 0;
    return number;
}

uint32_t profile_add(struct profile *profile, const struct profile_stack *stack)
{
    uint64_t before = profile->total;
    uint32_t number = profile_add_total(profile, stack);
    if (profile->header.keep_order)
        events_add(&profile->events,
                   (struct event){number, stack->time_ns, stack->span_ns, profile->total - before});
    return number;
}

void profile_keep_order(struct profile *profile)
{
    for (uint32_t i = 0; !profile->header.keep_order && i < table_count(profile->stacks); i++)
        events_add(&profile->events, (struct event){i, .weight = profile_stack(profile, i).weight});
    profile->header.keep_order = true;
}

void profile_forget_order(struct profile *profile)
{
    events_release(&profile->events);
    profile->header.keep_order = false;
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
    uint32_t count = table_count(profile->stacks);
    struct events_move *moves = alloc_zeroed(count, sizeof *moves);
    for (uint32_t i = 0; i < count; i++) {
        struct amount *sum = table_value(profile->stacks, i);
        carried += (__uint128_t)sum->weight * numerator;
        sum->weight = (uint64_t)(carried / denominator);
        carried %= denominator;
        profile->total += sum->weight;
        struct profile_stack stack = profile_stack(profile, i);
        profile->unsampled += profile_is_unsampled(profile, &stack) ? sum->weight : 0;
        moves[i] = (struct events_move){i, sum->weight};
    }
    struct events scaled = {.most = profile->events.most};
    if (profile->header.keep_order)
        events_transfer(&scaled, &profile->events, moves, count);
    events_release(&profile->events);
    profile->events = scaled;
    free(moves);
    scale_up_to_most(&profile->header.unsampled_hidden, numerator, denominator);
    scale_up_to_most(&profile->header.unfiltered, numerator, denominator);
    profile->header.columns.are_kept = false;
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

void profile_drop_comments(struct profile *profile, bool (*is_unwanted)(const char *text))
{
    struct table *old = profile->comments;
    profile->comments = table_new(0);
    for (uint32_t i = 0; i < table_count(old); i++) {
        size_t size;
        const char *text = table_key(old, i, &size);
        if (!is_unwanted(text))
            table_add(profile->comments, text, size, NULL);
    }
    table_free(old);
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
    const struct amount *sum = table_value(profile->stacks, number);
    return (struct profile_stack){
        .frames = key + 1,
        .depth = size / sizeof *key - 1,
        .labels = label_sets_at(profile->labels, key[0]),
        .weight = sum->weight,
        .values = sum->values,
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

struct events *profile_events(const struct profile *profile)
{
    return (struct events *)&profile->events;
}

struct events *profile_column_events(const struct profile *profile, size_t column)
{
    return (struct events *)&profile->column_events[column];
}

uint64_t profile_end_ns(const struct profile *profile)
{
    uint64_t end_ns = profile->header.start_ns + profile->header.duration_ns;
    return end_ns > profile->header.end_ns ? end_ns : profile->header.end_ns;
}

size_t profile_event_count(const struct profile *profile)
{
    size_t count = events_count(&profile->events);
    return count ? count : profile_stack_count(profile);
}

struct profile_stack profile_event(const struct profile *profile, size_t number)
{
    if (!events_count(&profile->events))
        return profile_stack(profile, (uint32_t)number);
    struct event event = events_at(&profile->events, number);
    struct profile_stack stack = profile_stack(profile, event.stack);
    stack.weight = event.weight;
    stack.values = NULL;
    stack.time_ns = event.time_ns;
    stack.span_ns = event.span_ns;
    return stack;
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

bool profile_has_kind(const struct profile *profile, enum profile_kind kind)
{
    for (uint32_t i = 0; i < profile_frame_count(profile); i++)
        if (profile_frame(profile, i)->kind == kind)
            return true;
    return false;
}

bool profile_has_lines(const struct profile *profile)
{
    for (uint32_t i = 0; i < profile_frame_count(profile); i++)
        if (profile_frame(profile, i)->line != profile_frame(profile, i)->start_line)
            return true;
    return false;
}
