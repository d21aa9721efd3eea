#include "collapse/model/columns.h"

#include "collapse/model/copy.h"
#include "collapse/model/pprof.h"
#include "collapse/model/weight.h"

#include <stdio.h>
#include <string.h>

static struct profile_type type_of(const char *name, const char *unit)
{
    struct profile_type type = {"", ""};
    snprintf(type.name, sizeof type.name, "%s", name);
    snprintf(type.unit, sizeof type.unit, "%s", unit);
    return type;
}

void columns_of_weights(const struct profile *profile, bool is_push_api,
                        struct profile_columns *columns, uint64_t factors[COLUMNS_OF_WEIGHTS])
{
    const struct profile_header *header = profile_header(profile);
    const struct profile_mode *mode = header->mode;
    const char *name = !mode         ? header->type.name
                       : is_push_api ? mode->push_api.type
                                     : mode->pprof_type;
    enum unit unit = weight_unit(profile);
    uint64_t total = profile_total(profile);
    uint64_t period =
        header->frequency ? (PPROF_SECOND + header->frequency / 2) / header->frequency : 0;
    bool has_nanoseconds = unit == UNIT_MICROSECONDS && total <= WEIGHT_MAX / 1000;
    const struct profile_type first[] = {
        [UNIT_SAMPLES] = type_of(PPROF_SAMPLES, "count"),
        [UNIT_MICROSECONDS] = type_of(name, has_nanoseconds ? "nanoseconds" : "microseconds"),
        [UNIT_BYTES] = type_of(name, "bytes"),
        [UNIT_OTHER] = type_of(name, header->type.unit),
    };
    *columns = (struct profile_columns){.count = 1, .types = {first[unit]}};
    factors[0] = has_nanoseconds ? 1000 : 1;
    factors[1] = period;
    if (unit == UNIT_SAMPLES && mode && period && total <= WEIGHT_MAX / period)
        columns->types[columns->count++] = type_of(name, "nanoseconds");
    if (mode && unit != UNIT_BYTES && (!is_push_api || mode->push_api.has_period)) {
        columns->period_type = type_of(name, "nanoseconds");
        columns->period = period;
    }
}

void columns_of_memory(const struct profile_mode *mode, uint64_t interval,
                       struct profile_columns *columns)
{
    *columns = (struct profile_columns){
        .count = 2,
        .types = {type_of(mode->pprof_count_type, "count"), type_of(mode->pprof_type, "bytes")},
        .period_type = type_of("space", "bytes"),
        .period = interval,
        .are_kept = true,
    };
}

struct placing {
    struct profile_columns own;
    uint64_t factors[COLUMNS_OF_WEIGHTS];
    size_t first;
    int64_t values[PROFILE_MAX_COLUMNS];
};

static void place(struct profile_stack *stack, void *context)
{
    struct placing *placing = context;
    for (size_t i = 0; i < placing->own.count; i++)
        placing->values[placing->first + i] = placing->own.are_kept
                                                  ? stack->values[i]
                                                  : (int64_t)(stack->weight * placing->factors[i]);
    stack->values = placing->values;
    stack->weight = placing->first ? 0 : stack->weight;
}

struct profile *columns_join(const struct profile *const *profiles)
{
    static struct placing placings[MODES_AT_ONCE];
    struct profile *joined = profile_new();
    struct profile_header *header = profile_header(joined);
    struct profile_columns *all = &header->columns;
    *header = *profile_header(*profiles);
    for (size_t i = 0; profiles[i]; i++) {
        struct placing *placing = &placings[i];
        *placing =
            (struct placing){profile_header(profiles[i])->columns, .first = i ? all->count : 0};
        if (!placing->own.are_kept)
            columns_of_weights(profiles[i], false, &placing->own, placing->factors);
        if (!i)
            *all = placing->own;
        all->count = placing->first + placing->own.count;
        memcpy(all->types + placing->first, placing->own.types,
               placing->own.count * sizeof *all->types);
        all->observations[all->count - 1] = i ? profile_header(profiles[i])->observations : 0;
    }
    all->are_kept = true;
    memcpy(all->preferred, all->types[placings->own.count - 1].name, sizeof all->preferred);
    copy_stacks(joined, profiles[0], place, placings);
    for (size_t i = 1; profiles[i]; i++)
        copy_to_column(joined, columns_lead(all, placings[i].first), profiles[i], place,
                       &placings[i]);
    return joined;
}

/* A mode that counts samples has them in one column, and their time in another. */
const struct profile_mode *columns_mode(const struct profile_columns *columns, size_t column)
{
    const struct profile_type *type = &columns->types[column];
    enum unit unit = weight_unit_of(type);
    const char *name = unit == UNIT_SAMPLES ? columns->period_type.name : type->name;
    for (const struct profile_mode *mode = modes; mode->name; mode++)
        if ((!strcmp(name, mode->pprof_type) || !strcmp(name, mode->push_api.type)) &&
            (unit == mode->unit || (unit == UNIT_MICROSECONDS && mode->unit == UNIT_SAMPLES)))
            return mode;
    return NULL;
}

static const struct profile_mode *mode_of_objects(const struct profile_type *type)
{
    for (const struct profile_mode *mode = modes; mode->name; mode++)
        if (mode->pprof_count_type && !strcmp(type->name, mode->pprof_count_type))
            return mode;
    return NULL;
}

const struct profile_mode *columns_owner(const struct profile_columns *columns, size_t column)
{
    const struct profile_mode *mode = columns_mode(columns, column);
    return mode ? mode : mode_of_objects(&columns->types[column]);
}

size_t columns_lead(const struct profile_columns *columns, size_t column)
{
    const struct profile_mode *owner = columns_owner(columns, column);
    for (size_t lead = 0; lead < columns->count; lead++)
        if (columns_mode(columns, lead) == owner && columns_owner(columns, lead) == owner)
            return lead;
    return column;
}

bool columns_is_of_weights(const struct profile_header *header, size_t column)
{
    return columns_owner(&header->columns, column) ==
           (header->mode ? header->mode : mode_of_objects(&header->type));
}

bool columns_have_mode(const struct profile_columns *columns, const struct profile_mode *mode)
{
    for (size_t column = 0; column < columns->count; column++)
        if (columns_mode(columns, column) == mode)
            return true;
    return false;
}

bool columns_offer_choice(const struct profile_header *header)
{
    bool is_time = header->mode && header->mode->unit != UNIT_BYTES;
    return header->columns.count > (is_time ? COLUMNS_OF_WEIGHTS : 1);
}
