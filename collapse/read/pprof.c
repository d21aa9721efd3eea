/* pprof's samples: which of their values to take, in what unit, and their stacks and labels. */
#include "collapse/read/pprof.h"

#include "collapse/base/alloc.h"
#include "collapse/base/text.h"
#include "collapse/model/activity.h"
#include "collapse/model/comments.h"
#include "collapse/model/pprof.h"
#include "collapse/model/weight.h"
#include "collapse/read/read.h"

#include <stdlib.h>
#include <string.h>

enum {
    NANOSECONDS = 1000000000,
    SNIFFED = 256,
    MAX_FILTERS = 16, /* each costs a pass over the comments */
};

struct value_type {
    const char *name, *unit;
};

struct reader {
    struct pprof_index index;
    size_t columns, column;
    uint64_t multiplier, divisor; /* from a value to a weight */
    uint64_t remainder;           /* of that division, passed on so that the total is right */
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

static struct value_type read_type(struct pprof_index *index, struct span message)
{
    struct protobuf_flat type;
    if (!protobuf_flatten(message, &type))
        pprof_damaged(index, "a sample type is malformed");
    return (struct value_type){pprof_string(index, type.value[PPROF_TYPE_NAME]),
                               pprof_string(index, type.value[PPROF_TYPE_UNIT])};
}

/* 0 if the unit is not one of time. */
static uint64_t nanoseconds_in(const char *unit)
{
    static const char *const units[] = {"nanoseconds", "microseconds", "milliseconds", "seconds"};
    for (unsigned i = 0; i < sizeof units / sizeof *units; i++)
        if (strcmp(unit, units[i]) == 0)
            return weight_one(3 * i);
    return 0;
}

static bool set_unit(struct reader *reader, struct value_type type, struct value_type period_type)
{
    struct profile_header *header = profile_header(reader->index.profile);
    uint64_t period = reader->index.top.value[PPROF_PERIOD];
    period = period <= NANOSECONDS ? period * nanoseconds_in(period_type.unit) : 0;
    header->frequency = period ? (uint32_t)((NANOSECONDS + period / 2) / period) : 0;
    reader->multiplier = reader->divisor = 1;
    if (strcmp(type.name, "samples") == 0) {
        header->unit = strcmp(period_type.name, "cpu") ? PROFILE_UNKNOWN : PROFILE_CPU_SAMPLES;
        return true;
    }
    reader->multiplier = nanoseconds_in(type.unit);
    if (!reader->multiplier) {
        char *both = alloc_format("%.40s in %.40s", type.name, type.unit);
        char *shown = text_printable(both, strlen(both));
        input_fail(reader->index.input, "it measures %s, not samples or time", shown);
        free(shown);
        free(both);
        return false;
    }
    if (strcmp(type.name, "cpu") == 0) {
        /* With no period given, a sample stands for a millisecond. */
        header->unit = PROFILE_CPU_SAMPLES;
        header->frequency = period ? header->frequency : 1000;
        reader->divisor = period ? period : NANOSECONDS / 1000;
    } else {
        header->unit =
            strcmp(type.name, "wall") ? PROFILE_OFFCPU_MICROSECONDS : PROFILE_WALL_MICROSECONDS;
        reader->divisor = 1000;
    }
    return true;
}

/* The file's default column, or its last, as pprof does; but counted samples before CPU time. */
static bool choose_column(struct reader *reader)
{
    struct pprof_index *index = &reader->index;
    const char *wanted = pprof_string(index, index->top.value[PPROF_DEFAULT_TYPE]);
    struct value_type chosen = {"", ""}, period_type = {"", ""};
    size_t samples_column = SIZE_MAX;
    struct protobuf_field field;
    for (struct span rest = index->whole; !index->input->failed && protobuf_next(&rest, &field);) {
        if (field.number == PPROF_PERIOD_TYPE)
            period_type = read_type(index, field.bytes);
        if (field.number != PPROF_SAMPLE_TYPE)
            continue;
        struct value_type type = read_type(index, field.bytes);
        if (strcmp(type.name, "samples") == 0)
            samples_column = reader->columns;
        if (!*wanted || strncmp(chosen.name, wanted, SNIFFED) != 0) {
            chosen = type;
            reader->column = reader->columns;
        }
        reader->columns++;
    }
    if (index->input->failed || !reader->columns)
        return pprof_damaged(index, "it has no sample type");
    if (strcmp(chosen.name, "cpu") == 0 && samples_column != SIZE_MAX) {
        reader->column = samples_column;
        chosen.name = "samples";
        period_type.name = "cpu";
    }
    return set_unit(reader, chosen, period_type);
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

static bool read_label(struct pprof_index *index, struct span message,
                       struct profile_labels *labels)
{
    struct protobuf_flat label;
    if (!protobuf_flatten(message, &label))
        return pprof_damaged(index, "a label is malformed");
    const char *key = pprof_string(index, label.value[PPROF_LABEL_KEY]);
    const char *text = pprof_string(index, label.value[PPROF_LABEL_TEXT]);
    uint32_t number = (uint32_t)(*text ? strtoul(text, NULL, 10) : label.value[PPROF_LABEL_NUMBER]);
    if (strcmp(key, "pid") == 0)
        labels->pid = number;
    else if (strcmp(key, "tid") == 0)
        labels->tid = number;
    else if (strcmp(key, "thread") == 0)
        labels->thread = text;
    else if (strcmp(key, "service") == 0)
        labels->service = text;
    else if (strcmp(key, "activity") == 0)
        labels->activity = activity_of_label(text);
    return !index->input->failed;
}

static bool add_sample(struct reader *reader, uint64_t value, struct profile_labels labels)
{
    if (value > INT64_MAX)
        return input_fail(reader->index.input,
                          "it has negative values, like a difference of two profiles");
    __uint128_t scaled = (__uint128_t)value * reader->multiplier + reader->remainder;
    reader->remainder = (uint64_t)(scaled % reader->divisor);
    scaled /= reader->divisor;
    if (scaled > WEIGHT_MAX - profile_total(reader->index.profile))
        return input_fail(reader->index.input, "the values add up to more than 63 bits can hold");
    for (size_t low = 0, high = reader->depth; low + 1 < high; low++, high--) {
        uint32_t frame = reader->frames[low];
        reader->frames[low] = reader->frames[high - 1];
        reader->frames[high - 1] = frame;
    }
    profile_add(reader->index.profile, &(struct profile_stack){reader->frames, reader->depth,
                                                               labels, (uint64_t)scaled, 0});
    return true;
}

static bool read_sample(struct reader *reader, struct span message)
{
    struct profile_labels labels = {0};
    struct protobuf_field field;
    uint64_t number, value = 0;
    size_t columns = 0;
    reader->depth = 0;
    while (protobuf_next(&message, &field)) {
        if (field.number == PPROF_SAMPLE_LABEL && !read_label(&reader->index, field.bytes, &labels))
            return false;
        if (field.number != PPROF_SAMPLE_LOCATION && field.number != PPROF_SAMPLE_VALUE)
            continue;
        while (protobuf_varint(&field.bytes, &number)) {
            if (field.number == PPROF_SAMPLE_LOCATION && !push_location(reader, number))
                return false;
            if (field.number == PPROF_SAMPLE_VALUE && columns++ == reader->column)
                value = number;
        }
        if (field.bytes.size)
            return pprof_damaged(&reader->index, "a sample's numbers are cut short");
    }
    if (message.size || columns != reader->columns)
        return pprof_damaged(&reader->index, "a sample does not have one value of each type");
    return add_sample(reader, value, labels);
}

static bool add_count(const char *text, const char *start, uint64_t *count)
{
    bool is_it = text_starts_with(text, start);
    if (is_it)
        *count = (*count + strtoull(text + strlen(start), NULL, 10)) & WEIGHT_MAX;
    return is_it;
}

static void read_comment(struct reader *reader, const char *text)
{
    struct profile *profile = reader->index.profile;
    struct profile_header *header = profile_header(profile);
    if (!*text || add_count(text, PPROF_OBSERVATIONS, &header->observations) ||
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

bool read_pprof(struct input *input, struct profile *profile)
{
    struct reader reader = {0};
    if (pprof_index_build(&reader.index, input, profile) && choose_column(&reader)) {
        profile_header(profile)->start_ns = reader.index.top.value[PPROF_TIME] & INT64_MAX;
        profile_header(profile)->duration_ns = reader.index.top.value[PPROF_DURATION] & INT64_MAX;
        reader.remainder = reader.divisor / 2;
        struct protobuf_field field;
        for (struct span rest = reader.index.whole; !input->failed && protobuf_next(&rest, &field);)
            if (field.number == PPROF_SAMPLE)
                read_sample(&reader, field.bytes);
            else if (field.number == PPROF_COMMENT)
                read_comments(&reader, field.bytes);
    }
    pprof_index_free(&reader.index);
    free(reader.frames);
    return !input->failed;
}
