/* pprof's samples, with their stacks, values and labels, and its comments. */
#include "collapse/read/pprof.h"

#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "collapse/base/text.h"
#include "collapse/model/columns.h"
#include "collapse/model/comments.h"
#include "collapse/model/pprof.h"
#include "collapse/model/weight.h"
#include "collapse/read/pprof_times.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    SNIFFED = 256,
    MAX_FILTERS = 16, /* each costs a pass over the comments */
};

struct reader {
    struct pprof_index index;
    struct pprof_weights weights;
    struct pprof_times times; /* without an index unless they are wanted */
    bool is_dropped[PROFILE_MAX_COLUMNS];
    uint64_t remainder;    /* of a division, passed on so that the total is right */
    struct buffer labels;  /* of the sample in hand */
    struct table *numbers; /* the texts of numeric labels */
    uint32_t *frames;
    size_t depth, capacity;
    unsigned filters; /* that comments have told of */
};

/* Text has no control bytes but spacing and colour codes; pprof's small numbers are such bytes. A
 * name in a folded file may hold one too, so the bytes must also be well-formed fields. */
bool read_is_pprof(struct span start)
{
    bool binary = false;
    for (size_t i = 0; i < start.size && i < SNIFFED; i++)
        binary |= (unsigned char)start.bytes[i] < ' ' && !strchr("\t\n\r\033", start.bytes[i]);
    struct protobuf_field field;
    for (int i = 0; i < 4 && start.size; i++)
        if (!protobuf_next(&start, &field) || field.number > PPROF_DEFAULT_TYPE + 1 ||
            (field.type != PPROF_VARINT && field.type != PPROF_BYTES))
            return false;
    return binary;
}

static bool push_location(struct reader *reader, uint64_t id)
{
    size_t count;
    const uint32_t *frames = pprof_location(&reader->index, id, &count);
    if (!frames)
        return false;
    if (reader->depth + count > READ_MAX_DEPTH)
        return input_fail(reader->index.input, "a stack is deeper than the limit of %d frames",
                          READ_MAX_DEPTH);
    reader->frames =
        alloc_grow(reader->frames, &reader->capacity, reader->depth + count, sizeof *frames);
    memcpy(reader->frames + reader->depth, frames, count * sizeof *frames);
    reader->depth += count;
    return true;
}

static bool read_label(struct reader *reader, struct span message, struct profile_stack *stack)
{
    struct pprof_index *index = &reader->index;
    struct protobuf_flat flat;
    if (!protobuf_flatten(message, &flat))
        return pprof_damaged(index, "a label is malformed");
    struct label label = {.key = pprof_string(index, flat.value[PPROF_LABEL_KEY]),
                          .value = pprof_string(index, flat.value[PPROF_LABEL_TEXT])};
    int64_t number = (int64_t)flat.value[PPROF_LABEL_NUMBER];
    if (!*label.value && (number || flat.value[PPROF_LABEL_UNIT])) {
        label.unit = pprof_string(index, flat.value[PPROF_LABEL_UNIT]);
        if (number > 0 && !strcmp(label.key, PPROF_TIME_KEY) &&
            !strcmp(label.unit, PPROF_TIME_UNIT)) {
            stack->time_ns = (uint64_t)number < EVENTS_LAST_NS ? (uint64_t)number : 0;
            /* With its columns it keeps the label, and so goes out as exactly as it came. */
            if (!profile_header(index->profile)->columns.are_kept)
                return true;
        }
        char text[sizeof "-9223372036854775808"];
        int size = snprintf(text, sizeof text, "%" PRId64, number);
        label.value =
            table_key(reader->numbers, table_add(reader->numbers, text, (size_t)size, NULL), NULL);
    }
    buffer_append(&reader->labels, &label, sizeof label);
    return !index->input->failed && pprof_spend(index, sizeof label);
}

static bool add_sample(struct reader *reader, struct profile_stack stack)
{
    int64_t value = stack.values[reader->weights.column];
    if (value < 0)
        return input_fail(reader->index.input,
                          "it has negative values, like a difference of two profiles");
    __uint128_t scaled = (__uint128_t)value * reader->weights.multiplier + reader->remainder;
    reader->remainder = (uint64_t)(scaled % reader->weights.divisor);
    scaled /= reader->weights.divisor;
    if (scaled > WEIGHT_MAX - profile_total(reader->index.profile))
        return input_fail(reader->index.input, "the values add up to more than 63 bits can hold");
    for (size_t low = 0, high = reader->depth; low + 1 < high; low++, high--) {
        uint32_t frame = reader->frames[low];
        reader->frames[low] = reader->frames[high - 1];
        reader->frames[high - 1] = frame;
    }
    stack.frames = reader->frames;
    stack.depth = reader->depth;
    stack.labels = (struct labels){(const struct label *)reader->labels.bytes,
                                   reader->labels.size / sizeof(struct label)};
    stack.weight = (uint64_t)scaled;
    uint32_t number = profile_add_total(reader->index.profile, &stack);
    if (reader->times.index)
        pprof_times_note(&reader->times, &stack, number);
    return true;
}

static bool read_sample(struct reader *reader, struct span message)
{
    int64_t values[PROFILE_MAX_COLUMNS] = {0};
    struct profile_stack stack = {.values = values};
    struct protobuf_field field;
    uint64_t number;
    size_t columns = 0;
    reader->depth = reader->labels.size = 0;
    while (protobuf_next(&message, &field)) {
        if (field.number == PPROF_SAMPLE_LABEL && !read_label(reader, field.bytes, &stack))
            return false;
        if (field.number != PPROF_SAMPLE_LOCATION && field.number != PPROF_SAMPLE_VALUE)
            continue;
        while (protobuf_varint(&field.bytes, &number)) {
            if (field.number == PPROF_SAMPLE_LOCATION && !push_location(reader, number))
                return false;
            if (field.number == PPROF_SAMPLE_VALUE && columns++ < PROFILE_MAX_COLUMNS)
                values[columns - 1] = reader->is_dropped[columns - 1] ? 0 : (int64_t)number;
        }
        if (field.bytes.size)
            return pprof_damaged(&reader->index, "a sample's numbers are cut short");
    }
    if (message.size || columns != profile_header(reader->index.profile)->columns.count)
        return pprof_damaged(&reader->index, "a sample does not have one value of each type");
    return add_sample(reader, stack);
}

static bool add_count(const char *text, const char *start, uint64_t *count)
{
    bool is_it = text_starts_with(text, start);
    if (is_it)
        *count = (*count + strtoull(text + strlen(start), NULL, 10)) & WEIGHT_MAX;
    return is_it;
}

static bool add_column_count(const char *text, struct profile_columns *columns)
{
    char start[sizeof PPROF_COLUMN_OBSERVATIONS + PROFILE_TYPE_SIZE];
    for (size_t i = 0; text_starts_with(text, "observations ") && i < columns->count; i++) {
        snprintf(start, sizeof start, PPROF_COLUMN_OBSERVATIONS, columns->types[i].name);
        if (add_count(text, start, &columns->observations[i]))
            return true;
    }
    return false;
}

static void read_comment(struct reader *reader, const char *text)
{
    struct profile *profile = reader->index.profile;
    struct profile_header *header = profile_header(profile);
    if (!*text || add_count(text, PPROF_OBSERVATIONS, &header->observations) ||
        add_column_count(text, &header->columns) ||
        add_count(text, PPROF_UNSAMPLED_HIDDEN, &header->unsampled_hidden) ||
        add_count(text, PPROF_UNFILTERED, &header->unfiltered))
        return;
    if (strcmp(text, PPROF_OBSERVATIONS_ASSUMED) == 0) {
        header->observations_assumed = true;
    } else if (text_starts_with(text, PPROF_KEEPS_STEP)) {
        header->keeps_step = true;
    } else {
        /* Files exist in which such a comment follows the figures of the whole profile. */
        if (comments_tell_of_filter(text) && reader->filters++ < MAX_FILTERS)
            comments_outdate(profile);
        profile_comment(profile, text);
    }
}

static void read_comments(struct reader *reader, struct span list)
{
    for (uint64_t number; protobuf_varint(&list, &number);)
        read_comment(reader, pprof_string(&reader->index, number));
}

/* The figures of the header are those of the file's default type. */
static void forget_figures(struct profile *profile, size_t column)
{
    struct profile_header *header = profile_header(profile);
    if (header->unfiltered)
        profile_comment(profile, COMMENTS_FILTERED "the file holds only some of the stacks.");
    header->unsampled_hidden = header->unfiltered = 0;
    header->observations = header->columns.observations[column];
    header->keeps_step &= weight_unit(profile) != UNIT_BYTES;
}

static void read_fields(struct reader *reader, bool skips_samples)
{
    struct profile_header *header = profile_header(reader->index.profile);
    struct protobuf_field field;
    header->start_ns = reader->index.top.value[PPROF_TIME] & INT64_MAX;
    header->duration_ns = reader->index.top.value[PPROF_DURATION] & INT64_MAX;
    reader->remainder = reader->weights.divisor / 2;
    for (struct span rest = reader->index.whole;
         !reader->index.input->failed && protobuf_next(&rest, &field);)
        if (field.number == PPROF_SAMPLE && !skips_samples)
            read_sample(reader, field.bytes);
        else if (field.number == PPROF_COMMENT)
            read_comments(reader, field.bytes);
        else if (field.number == PPROF_END)
            header->end_ns = field.value & INT64_MAX;
    for (size_t i = 0; i < header->columns.count; i++)
        header->columns.observations[i] *= !reader->is_dropped[i];
    if (!reader->weights.are_usual)
        forget_figures(reader->index.profile, reader->weights.column);
}

static void drop_levels(struct reader *reader, const struct profile_columns *columns)
{
    for (size_t i = 0; i < columns->count; i++) {
        const struct profile_mode *mode = columns_owner(columns, i);
        reader->is_dropped[i] = mode && mode->counts & MODE_COUNTS_RELEASES;
    }
}

bool read_pprof(struct input *input, struct profile *profile, const struct read_options *options)
{
    struct reader reader = {.numbers = table_new(0)};
    if (pprof_index_build(&reader.index, input, profile) &&
        pprof_choose_weights(&reader.index, options->mode, &reader.weights)) {
        profile_header(profile)->columns.are_kept = options->keeps_columns;
        if (options->drops_levels)
            drop_levels(&reader, &profile_header(profile)->columns);
        if (options->keeps_times)
            pprof_times_begin(&reader.times, &reader.index);
        read_fields(&reader, options->skips_samples);
        if (options->keeps_times && !input->failed && !pprof_times_finish(&reader.times) &&
            options->warn) {
            struct error note;
            error_set(&note,
                      "%s: the times of its samples are damaged, or another tool has changed the "
                      "samples; they count as having none",
                      input->name);
            options->warn(note.text);
        }
    }
    pprof_times_free(&reader.times);
    table_free(reader.numbers);
    free(reader.labels.bytes);
    pprof_index_free(&reader.index);
    free(reader.frames);
    return !input->failed;
}
