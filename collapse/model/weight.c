#include "collapse/model/weight.h"

#include "collapse/base/alloc.h"
#include "collapse/base/buffer.h"
#include "collapse/base/text.h"
#include "collapse/model/pprof.h"
#include "collapse/model/retained.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

uint64_t weight_nanoseconds_in(const char *unit)
{
    static const char *const units[] = {"nanoseconds", "microseconds", "milliseconds", "seconds"};
    for (unsigned i = 0; i < sizeof units / sizeof *units; i++)
        if (strcmp(unit, units[i]) == 0)
            return weight_one(3 * i);
    return 0;
}

enum unit weight_unit_of(const struct profile_type *type)
{
    if (weight_nanoseconds_in(type->unit))
        return UNIT_MICROSECONDS;
    if (strcmp(type->unit, "bytes") == 0)
        return UNIT_BYTES;
    return !*type->name || strcmp(type->name, PPROF_SAMPLES) == 0 ? UNIT_SAMPLES : UNIT_OTHER;
}

enum unit weight_unit(const struct profile *profile)
{
    const struct profile_header *header = profile_header(profile);
    return header->mode ? header->mode->unit : weight_unit_of(&header->type);
}

bool weight_is_stated(const struct profile *profile)
{
    return profile_header(profile)->mode || weight_unit(profile) != UNIT_SAMPLES;
}

bool weight_is_time(const struct profile *profile)
{
    return weight_unit(profile) == UNIT_MICROSECONDS;
}

struct weight_name weight_name(const struct profile *profile)
{
    const struct profile_header *header = profile_header(profile);
    struct weight_name name = {"counts of no stated unit"};
    if (header->mode)
        snprintf(name.text, sizeof name.text, "%s", header->mode->weights);
    else if (weight_is_stated(profile))
        snprintf(name.text, sizeof name.text, "%s (%s)", header->type.name,
                 weight_is_time(profile) ? "time" : header->type.unit);
    return name;
}

char *weight_type_list(const struct profile *profile)
{
    const struct profile_columns *columns = &profile_header(profile)->columns;
    struct buffer list = {0};
    for (size_t i = 0; i < columns->count; i++)
        buffer_append_item(&list, columns->types[i].name);
    return list.bytes;
}

bool weight_has_type(const struct profile *profile, const char *name)
{
    const struct profile_columns *columns = &profile_header(profile)->columns;
    for (size_t i = 0; i < columns->count; i++)
        if (strcmp(columns->types[i].name, name) == 0)
            return true;
    return false;
}

uint64_t weight_one(unsigned decimals)
{
    uint64_t one = 1;
    while (decimals-- > 0)
        one *= 10;
    return one;
}

bool weight_refine(struct profile *profile, unsigned decimals)
{
    struct profile_header *header = profile_header(profile);
    if (decimals <= header->decimals)
        return true;
    uint64_t factor = weight_one(decimals - header->decimals);
    if (profile_total(profile) > WEIGHT_MAX / factor)
        return false;
    profile_scale(profile, factor, 1);
    header->decimals = decimals;
    return true;
}

double weight_amount(const struct profile *profile, uint64_t weight)
{
    return (double)weight / (double)weight_one(profile_header(profile)->decimals);
}

struct weight_text weight_number(const struct profile *profile, uint64_t weight)
{
    struct weight_text out;
    uint64_t one = weight_one(profile_header(profile)->decimals);
    int size = snprintf(out.text, sizeof out.text, "%" PRIu64, weight / one);
    if (weight % one)
        out.text[size++] = '.';
    for (weight %= one; weight; weight %= one) {
        one /= 10;
        out.text[size++] = (char)('0' + weight / one);
    }
    out.text[size] = '\0';
    return out;
}

struct weight_text weight_size(double bytes)
{
    static const char *const units[] = {"B", "KB", "MB", "GB", "TB", "PB", "EB"};
    struct weight_text out;
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < sizeof units / sizeof *units; unit++)
        bytes /= 1024;
    snprintf(out.text, sizeof out.text, "%.*f %s", unit > 0, bytes, units[unit]);
    return out;
}

struct weight_text weight_rounded(const struct profile *profile, uint64_t weight)
{
    double amount = weight_amount(profile, weight);
    if (weight_unit(profile) == UNIT_BYTES)
        return weight_size(amount);
    if (!weight_is_time(profile))
        return weight_number(profile, weight);
    struct weight_text out;
    if (amount >= 1e6)
        snprintf(out.text, sizeof out.text, "%.2f s", amount / 1e6);
    else if (amount >= 1e3)
        snprintf(out.text, sizeof out.text, "%.1f ms", amount / 1e3);
    else
        snprintf(out.text, sizeof out.text, "%.0f us", amount);
    return out;
}

const char *weight_word(const struct profile *profile)
{
    const struct profile_type *type = &profile_header(profile)->type;
    if (weight_unit(profile) != UNIT_OTHER)
        return weight_unit(profile) == UNIT_SAMPLES ? "samples" : "";
    if (strcmp(type->unit, "count") != 0)
        return type->unit;
    return text_ends_with(type->name, "objects") ? "objects" : "";
}

struct weight_text weight_with_unit(const struct profile *profile, uint64_t weight)
{
    struct weight_text out = weight_rounded(profile, weight);
    const char *word = weight_word(profile);
    size_t size = strlen(out.text);
    int letters = (int)strlen(word) - (strcmp(out.text, "1") == 0 && text_ends_with(word, "s"));
    snprintf(out.text + size, sizeof out.text - size, "%s%.*s", *word ? " " : "", letters, word);
    return out;
}

const char *weight_mode(const struct profile *profile)
{
    const struct profile_header *header = profile_header(profile);
    if (retained_is_snapshot(profile))
        return "Retained memory";
    return header->mode ? header->mode->title : weight_is_stated(profile) ? header->type.name : "";
}

char *weight_headline(const struct profile *profile)
{
    const struct profile_header *header = profile_header(profile);
    char rate[32] = "", duration[48] = "";
    if (header->frequency && weight_unit(profile) == UNIT_SAMPLES)
        snprintf(rate, sizeof rate, " at %u Hz", header->frequency);
    if (header->duration_ns)
        snprintf(duration, sizeof duration, ", over %.2f s", (double)header->duration_ns / 1e9);
    return alloc_format("%s%s%s%s%s", weight_mode(profile),
                        *weight_mode(profile) ? " profile: " : "",
                        weight_with_unit(profile, profile_total(profile)).text, rate, duration);
}

double weight_percent(const struct profile *profile, uint64_t weight)
{
    uint64_t total = profile_total(profile);
    return total ? 100 * (double)weight / (double)total : 0;
}

uint64_t weight_sampled(const struct profile *profile)
{
    return profile_total(profile) - profile_unsampled(profile);
}

uint64_t weight_unfiltered(const struct profile *profile)
{
    uint64_t unfiltered = profile_header(profile)->unfiltered;
    return unfiltered > profile_total(profile) ? unfiltered : profile_total(profile);
}

double weight_filtered_percent(const struct profile *profile)
{
    uint64_t whole = weight_unfiltered(profile);
    return whole ? 100 * (double)profile_total(profile) / (double)whole : 0;
}

double weight_observations(const struct profile *profile)
{
    const struct profile_header *header = profile_header(profile);
    if (header->observations)
        return (double)header->observations;
    return weight_unit(profile) != UNIT_SAMPLES || header->decimals
               ? 0
               : (double)weight_sampled(profile);
}
