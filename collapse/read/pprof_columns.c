/* pprof's sample types: which of them gives the weights, and in what unit. */
#include "collapse/read/pprof.h"

#include "collapse/base/text.h"
#include "collapse/model/columns.h"
#include "collapse/model/pprof.h"
#include "collapse/model/weight.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void copy_name(struct pprof_index *index, uint64_t number, char *name, size_t size)
{
    const char *text = pprof_string(index, number);
    char *clean = text_printable(text, strlen(text));
    if ((size_t)snprintf(name, size, "%s", clean) >= size)
        input_fail(index->input, "a sample type or unit is longer than the limit of %zu bytes",
                   size - 1);
    free(clean);
}

static void read_type(struct pprof_index *index, struct span message, struct profile_type *type)
{
    struct protobuf_flat flat;
    if (!protobuf_flatten(message, &flat))
        pprof_damaged(index, "a sample type is malformed");
    copy_name(index, flat.value[PPROF_TYPE_NAME], type->name, sizeof type->name);
    copy_name(index, flat.value[PPROF_TYPE_UNIT], type->unit, sizeof type->unit);
}

/* The count if there is no such column. */
static size_t find_column(const struct profile_columns *columns, const char *name)
{
    size_t column = 0;
    while (column < columns->count && strcmp(columns->types[column].name, name) != 0)
        column++;
    return column;
}

static bool read_types(struct pprof_index *index, struct profile_columns *columns)
{
    struct protobuf_field field;
    for (struct span rest = index->whole; !index->input->failed && protobuf_next(&rest, &field);) {
        if (field.number == PPROF_PERIOD_TYPE)
            read_type(index, field.bytes, &columns->period_type);
        if (field.number != PPROF_SAMPLE_TYPE)
            continue;
        if (columns->count == PROFILE_MAX_COLUMNS)
            return input_fail(index->input, "it has more than the limit of %d sample types",
                              PROFILE_MAX_COLUMNS);
        read_type(index, field.bytes, &columns->types[columns->count++]);
    }
    columns->period = index->top.value[PPROF_PERIOD];
    copy_name(index, index->top.value[PPROF_DEFAULT_TYPE], columns->preferred,
              sizeof columns->preferred);
    return (!index->input->failed && columns->count) ||
           pprof_damaged(index, "it has no sample type");
}

static size_t find_wanted(const struct profile_columns *columns, const char *wanted)
{
    for (size_t column = 0; column < columns->count; column++) {
        const struct profile_mode *mode = columns_mode(columns, column);
        if (mode && strcmp(mode->name, wanted) == 0)
            return column;
    }
    return find_column(columns, wanted);
}

static void set_unit(struct pprof_weights *weights, struct profile_header *header)
{
    const struct profile_columns *columns = &header->columns;
    const struct profile_mode *mode = header->mode = columns_mode(columns, weights->column);
    bool counts_samples = mode && mode->unit == UNIT_SAMPLES;
    if (counts_samples && find_column(columns, PPROF_SAMPLES) < columns->count)
        weights->column = find_column(columns, PPROF_SAMPLES);
    header->type = columns->types[weights->column];

    uint64_t period = columns->period <= PPROF_SECOND
                          ? columns->period * weight_nanoseconds_in(columns->period_type.unit)
                          : 0;
    uint64_t nanoseconds = weight_nanoseconds_in(header->type.unit);
    /* With no period given, a sample stands for a millisecond. */
    if (counts_samples && nanoseconds && !period)
        period = PPROF_SECOND / 1000;
    header->frequency = period ? (uint32_t)((PPROF_SECOND + period / 2) / period) : 0;
    weights->multiplier = nanoseconds ? nanoseconds : 1;
    weights->divisor = !nanoseconds ? 1 : counts_samples ? period : 1000;
}

bool pprof_choose_weights(struct pprof_index *index, const char *wanted,
                          struct pprof_weights *weights)
{
    struct profile_header *header = profile_header(index->profile);
    struct profile_columns *columns = &header->columns;
    if (!read_types(index, columns))
        return false;
    /* The file's default, or else its last, as pprof does. */
    size_t usual = *columns->preferred ? find_column(columns, columns->preferred) : columns->count;
    usual -= usual == columns->count;
    weights->column = wanted ? find_wanted(columns, wanted) : usual;
    if (weights->column == columns->count)
        weights->column = usual;
    const struct profile_mode *mode = columns_mode(columns, usual);
    weights->are_usual =
        weights->column == usual || (mode && mode == columns_mode(columns, weights->column));
    if (!weights->are_usual)
        memcpy(columns->preferred, columns->types[weights->column].name, sizeof columns->preferred);
    set_unit(weights, header);
    return true;
}
