/* pprof's profile.proto; collapse/model/pprof.h says how a profile maps onto it. */
#include "collapse/write/pprof.h"

#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "collapse/model/columns.h"
#include "collapse/model/margin.h"
#include "collapse/model/pprof.h"
#include "collapse/model/time_range.h"
#include "collapse/write/gzip.h"
#include "collapse/write/pprof_times.h"
#include "collapse/write/protobuf.h"
#include "collapse/write/writers.h"

#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    GZIP_UNIX = 3,
    SECTIONS = 5,
};

struct encoder {
    const struct profile *profile;
    struct pprof_dialect dialect;
    struct buffer out, message, inner;
    struct table *strings;
    struct profile *functions; /* frames at their line of definition, numbered as pprof's are */
    uint64_t factors[COLUMNS_OF_WEIGHTS]; /* from a weight to each column's value, unless columns
                                             are kept */
    size_t columns;
    size_t ends[SECTIONS], section_count; /* runs of like fields, which pack best on their own */
};

static void put_text(struct encoder *encoder, struct buffer *out, unsigned field, const char *text)
{
    protobuf_put_number(out, field, table_add(encoder->strings, text, strlen(text), NULL));
}

static void put_type(struct encoder *encoder, unsigned field, const char *name, const char *unit)
{
    put_text(encoder, &encoder->message, PPROF_TYPE_NAME, name);
    put_text(encoder, &encoder->message, PPROF_TYPE_UNIT, unit);
    protobuf_put_message(&encoder->out, field, &encoder->message);
}

static void put_columns(struct encoder *encoder, const struct profile_columns *columns)
{
    for (size_t i = 0; i < columns->count; i++)
        put_type(encoder, PPROF_SAMPLE_TYPE, columns->types[i].name, columns->types[i].unit);
    if (*columns->period_type.name)
        put_type(encoder, PPROF_PERIOD_TYPE, columns->period_type.name, columns->period_type.unit);
    protobuf_put_number(&encoder->out, PPROF_PERIOD, columns->period);
    put_text(encoder, &encoder->out, PPROF_DEFAULT_TYPE, columns->preferred);
}

static void put_label(struct encoder *encoder, struct label label)
{
    char *renamed = *labels_value(encoder->dialect.taken, label.key)
                        ? alloc_format("sample_%s", label.key)
                        : NULL;
    put_text(encoder, &encoder->inner, PPROF_LABEL_KEY, renamed ? renamed : label.key);
    free(renamed);
    if (label.unit) {
        protobuf_put_number(&encoder->inner, PPROF_LABEL_NUMBER,
                            (uint64_t)strtoll(label.value, NULL, 10));
        put_text(encoder, &encoder->inner, PPROF_LABEL_UNIT, label.unit);
    } else {
        put_text(encoder, &encoder->inner, PPROF_LABEL_TEXT, label.value);
    }
    protobuf_put_message(&encoder->message, PPROF_SAMPLE_LABEL, &encoder->inner);
}

static void put_sample(struct encoder *encoder, struct profile_stack stack)
{
    const struct profile_columns *columns = &profile_header(encoder->profile)->columns;
    for (size_t i = stack.depth; i-- > 0;)
        protobuf_put_varint(&encoder->inner, stack.frames[i] + 1ULL);
    protobuf_put_message(&encoder->message, PPROF_SAMPLE_LOCATION, &encoder->inner);
    for (size_t i = 0; columns->are_kept && i < columns->count; i++)
        protobuf_put_varint(&encoder->inner, (uint64_t)stack.values[i]);
    for (size_t i = 0; i < encoder->columns; i++)
        protobuf_put_varint(&encoder->inner, stack.weight * encoder->factors[i]);
    protobuf_put_message(&encoder->message, PPROF_SAMPLE_VALUE, &encoder->inner);
    for (size_t i = 0; i < stack.labels.count; i++)
        put_label(encoder, stack.labels.items[i]);
    protobuf_put_message(&encoder->out, PPROF_SAMPLE, &encoder->message);
}

/* Viewers show the first mapping's name as the program's. */
static void put_mappings(struct encoder *encoder)
{
    const char *program = profile_program(encoder->profile);
    for (enum profile_kind kind = PROFILE_NATIVE; kind <= PROFILE_ROOT; kind++) {
        struct buffer *message = &encoder->message;
        protobuf_put_number(message, PPROF_ID, kind + 1);
        put_text(encoder, message, PPROF_MAPPING_FILE,
                 kind == PROFILE_NATIVE && *program ? program : pprof_mapping_name(kind));
        protobuf_put_number(message, PPROF_MAPPING_HAS_FUNCTIONS, true);
        protobuf_put_number(message, PPROF_MAPPING_HAS_FILES, true);
        protobuf_put_number(message, PPROF_MAPPING_HAS_LINES, true);
        protobuf_put_message(&encoder->out, PPROF_MAPPING, message);
    }
}

static void put_location(struct encoder *encoder, uint32_t number)
{
    struct profile_frame frame = *profile_frame(encoder->profile, number);
    protobuf_put_number(&encoder->inner, PPROF_LINE_NUMBER, frame.line);
    frame.line = frame.start_line;
    protobuf_put_number(&encoder->inner, PPROF_LINE_FUNCTION,
                        profile_intern(encoder->functions, &frame) + 1ULL);
    protobuf_put_number(&encoder->message, PPROF_ID, number + 1ULL);
    protobuf_put_number(&encoder->message, PPROF_LOCATION_MAPPING, frame.kind + 1);
    protobuf_put_message(&encoder->message, PPROF_LOCATION_LINE, &encoder->inner);
    protobuf_put_message(&encoder->out, PPROF_LOCATION, &encoder->message);
}

/* Without a system name: given one equal to the name, pprof cuts out whatever is in brackets. */
static void put_function(struct encoder *encoder, uint32_t number)
{
    const struct profile_frame *frame = profile_frame(encoder->functions, number);
    struct buffer *message = &encoder->message;
    protobuf_put_number(message, PPROF_ID, number + 1ULL);
    put_text(encoder, message, PPROF_FUNCTION_NAME, profile_frame_text(encoder->functions, number));
    put_text(encoder, message, PPROF_FUNCTION_FILE, frame->file);
    protobuf_put_number(message, PPROF_FUNCTION_START_LINE, frame->start_line);
    protobuf_put_message(&encoder->out, PPROF_FUNCTION, message);
}

static void put_count(struct encoder *encoder, const char *start, uint64_t count)
{
    char *text = alloc_format("%s%" PRIu64, start, count);
    if (count)
        put_text(encoder, &encoder->out, PPROF_COMMENT, text);
    free(text);
}

static void put_header(struct encoder *encoder)
{
    const struct profile_header *header = profile_header(encoder->profile);
    protobuf_put_number(&encoder->out, PPROF_TIME, header->start_ns);
    protobuf_put_number(&encoder->out, PPROF_DURATION, header->duration_ns);
    if (header->end_ns > header->start_ns + header->duration_ns)
        protobuf_put_number(&encoder->out, PPROF_END, header->end_ns);
    for (uint32_t i = 0; i < profile_comment_count(encoder->profile); i++)
        put_text(encoder, &encoder->out, PPROF_COMMENT, profile_comment_text(encoder->profile, i));
    put_count(encoder, PPROF_OBSERVATIONS, header->observations);
    put_count(encoder, PPROF_UNSAMPLED_HIDDEN, header->unsampled_hidden);
    put_count(encoder, PPROF_UNFILTERED, header->unfiltered);
    for (size_t i = 0; header->columns.are_kept && i < header->columns.count; i++) {
        char *start = alloc_format(PPROF_COLUMN_OBSERVATIONS, header->columns.types[i].name);
        put_count(encoder, start, header->columns.observations[i]);
        free(start);
    }
    if (header->observations_assumed)
        put_text(encoder, &encoder->out, PPROF_COMMENT, PPROF_OBSERVATIONS_ASSUMED);
    if (header->keeps_step)
        put_text(encoder, &encoder->out, PPROF_COMMENT, PPROF_KEEPS_STEP MARGIN_KEEPS_STEP);
}

static int by_frames(const void *left_number, const void *right_number, void *all_stacks)
{
    const struct profile_stack *stacks = all_stacks,
                               *left = &stacks[*(const uint32_t *)left_number],
                               *right = &stacks[*(const uint32_t *)right_number];
    for (size_t i = 0; i < left->depth && i < right->depth; i++)
        if (left->frames[i] != right->frames[i])
            return left->frames[i] < right->frames[i] ? -1 : 1;
    if (left->depth != right->depth)
        return left->depth < right->depth ? -1 : 1;
    if (left->weight != right->weight)
        return left->weight < right->weight ? -1 : 1;
    return (left > right) - (left < right);
}

/* With times, the order of samples tells nothing, and like ones pack better side by side. */
static uint32_t *order_samples(const struct profile *profile, uint32_t *count)
{
    uint32_t *order = alloc_zeroed(profile_stack_count(profile), sizeof *order);
    struct profile_stack *stacks = alloc_zeroed(profile_stack_count(profile), sizeof *stacks);
    for (uint32_t i = *count = 0; i < profile_stack_count(profile); i++) {
        stacks[i] = profile_stack(profile, i);
        if (stacks[i].weight || profile_header(profile)->columns.are_kept)
            order[(*count)++] = i;
    }
    if (pprof_times_exist(profile))
        qsort_r(order, *count, sizeof *order, by_frames, stacks);
    free(stacks);
    return order;
}

static void end_section(struct encoder *encoder)
{
    encoder->ends[encoder->section_count++] = encoder->out.size;
}

static void put_profile(struct encoder *encoder)
{
    const struct profile *profile = encoder->profile;
    struct profile_columns columns = profile_header(profile)->columns;
    if (!columns.are_kept) {
        columns_of_weights(profile, encoder->dialect.is_push_api, &columns, encoder->factors);
        encoder->columns = columns.count;
    }
    put_columns(encoder, &columns);
    put_mappings(encoder);
    uint32_t count, *order = order_samples(profile, &count);
    for (uint32_t i = 0; i < count; i++)
        put_sample(encoder, profile_stack(profile, order[i]));
    end_section(encoder);
    for (uint32_t i = 0; i < profile_frame_count(profile); i++)
        put_location(encoder, i);
    end_section(encoder);
    for (uint32_t i = 0; i < profile_frame_count(encoder->functions); i++)
        put_function(encoder, i);
    end_section(encoder);
    put_header(encoder);
    for (uint32_t i = 0; i < table_count(encoder->strings); i++) {
        size_t size;
        const char *text = table_key(encoder->strings, i, &size);
        protobuf_put_bytes(&encoder->out, PPROF_STRING, text, size);
    }
    end_section(encoder);
    pprof_times_put(&encoder->out, profile, order, count, encoder->factors[0]);
    end_section(encoder);
    free(order);
}

/* Only its output and sections are left. */
static struct encoder encode(const struct profile *profile, const struct pprof_dialect *dialect)
{
    struct encoder encoder = {.profile = profile,
                              .dialect = *dialect,
                              .strings = table_new(0),
                              .functions = profile_new()};
    table_add(encoder.strings, "", 0, NULL);
    put_profile(&encoder);
    table_free(encoder.strings);
    profile_free(encoder.functions);
    free(encoder.message.bytes);
    free(encoder.inner.bytes);
    return encoder;
}

struct buffer pprof_encode(const struct profile *profile, const struct pprof_dialect *dialect)
{
    return encode(profile, dialect).out;
}

struct buffer pprof_pack(struct buffer plain)
{
    return gzip_pack(plain, &plain.size, NULL);
}

void write_pprof(const struct profile *profile, FILE *out)
{
    struct time_extent extent = time_range_extent(profile);
    struct pprof_extent extra = {PPROF_EXTENT_START, htole64(extent.range.from_ns),
                                 htole64(extent.range.to_ns), htole64(extent.reach_ns)};
    gz_header header = {.os = GZIP_UNIX, .extra = (Bytef *)&extra, .extra_len = sizeof extra};
    struct encoder encoder = encode(profile, &(struct pprof_dialect){0});
    struct buffer packed =
        gzip_pack(encoder.out, encoder.ends, extent.range.to_ns ? &header : NULL);
    fwrite(packed.bytes, 1, packed.size, out);
    free(packed.bytes);
}

void write_pprof_modes(const struct profile *const *profiles, FILE *out)
{
    struct profile *joined = columns_join(profiles);
    write_pprof(joined, out);
    profile_free(joined);
}
