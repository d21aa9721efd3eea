#include "collapse/model/merge.h"

#include "collapse/model/comments.h"
#include "collapse/model/copy.h"
#include "collapse/model/weight.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool merge_units_agree(const struct profile *left, const struct profile *right)
{
    return !weight_is_stated(left) || !weight_is_stated(right) ||
           strcmp(weight_name(left).text, weight_name(right).text) == 0;
}

void merge_take_unit(struct profile *profile, const struct profile *stated)
{
    struct profile_header *header = profile_header(profile);
    header->mode = profile_header(stated)->mode;
    header->type = profile_header(stated)->type;
    header->columns.are_kept = false;
}

/* Types are padded with zeros. A mode's period stands for its rate, which is about to change. */
static void merge_columns(struct profile_header *header, const struct profile_header *other)
{
    struct profile_columns *columns = &header->columns;
    const struct profile_columns *added = &other->columns;
    if (columns->count != added->count ||
        memcmp(columns->types, added->types, sizeof columns->types) != 0)
        columns->count = 0;
    columns->are_kept &=
        columns->count && added->are_kept && (!header->mode || columns->period == added->period);
    for (size_t i = 0; i < columns->count; i++)
        columns->observations[i] = columns->observations[i] && added->observations[i]
                                       ? columns->observations[i] + added->observations[i]
                                       : 0;
    columns->period = columns->period > added->period ? columns->period : added->period;
}

static bool raise_frequency(struct profile *profile, uint32_t frequency)
{
    struct profile_header *header = profile_header(profile);
    if (!header->frequency || header->frequency >= frequency)
        return true;
    if (weight_unit(profile) == UNIT_SAMPLES) {
        if (profile_total(profile) > WEIGHT_MAX / frequency)
            return false;
        profile_scale(profile, frequency, header->frequency);
    }
    header->frequency = frequency;
    return true;
}

static int by_start(const void *left_span, const void *right_span)
{
    const struct merge_span *left = left_span, *right = right_span;
    return (left->start_ns > right->start_ns) - (left->start_ns < right->start_ns);
}

void merge_times(struct profile *merged, struct merge_span *spans, size_t count)
{
    qsort(spans, count, sizeof *spans, by_start);
    struct profile_header *header = profile_header(merged);
    header->start_ns = spans[0].start_ns;
    header->duration_ns = header->end_ns = 0;
    if (count > 1 && !header->start_ns)
        return;
    uint64_t reached = 0;
    for (const struct merge_span *span = spans; span < spans + count; span++) {
        uint64_t end = span->start_ns + span->duration_ns;
        header->end_ns = span->end_ns > header->end_ns ? span->end_ns : header->end_ns;
        if (end <= reached)
            continue;
        header->duration_ns += end - (span->start_ns > reached ? span->start_ns : reached);
        reached = end;
    }
}

/* Kish's effective sample size: samples that weigh more than others tell less than their number.
 * `seen` and `other_seen` are from before the weights were rescaled. */
static uint64_t pool(const struct profile *into, double seen, const struct profile *from,
                     double other_seen)
{
    double weight = (double)weight_sampled(into), other = (double)weight_sampled(from);
    if (weight == 0 || other == 0)
        return weight > 0 ? profile_header(into)->observations : profile_header(from)->observations;
    if (seen == 0 || other_seen == 0)
        return 0;
    double squares = weight * weight / seen + other * other / other_seen;
    double count = round((weight + other) * (weight + other) / squares);
    return count < (double)WEIGHT_MAX ? (uint64_t)count : WEIGHT_MAX;
}

static bool is_assumed(const struct profile *profile)
{
    const struct profile_header *header = profile_header(profile);
    return header->observations_assumed || (!header->observations && weight_sampled(profile));
}

static uint64_t sum(uint64_t left, uint64_t right)
{
    return left < WEIGHT_MAX && right < WEIGHT_MAX - left ? left + right : WEIGHT_MAX;
}

/* If only the other has events for the column, this one gets them too, of unknown time. */
static void match_events(struct profile *profile, const struct profile *other, size_t column)
{
    struct events *events = profile_column_events(profile, column);
    if (events_count(events) || !events_count(profile_column_events(other, column)))
        return;
    for (uint32_t i = 0; i < profile_stack_count(profile); i++) {
        int64_t value = profile_stack(profile, i).values[column];
        events_add(events, (struct event){i, .weight = value > 0 ? (uint64_t)value : 0});
    }
}

bool merge_profile(struct profile *into, struct profile *from, struct error *error)
{
    struct profile_header *header = profile_header(into), *other = profile_header(from);
    if (!profile_stack_count(from))
        return true;
    if (!profile_stack_count(into)) {
        *header = *other;
        copy_stacks(into, from, NULL, NULL);
        return true;
    }
    if (weight_is_stated(into) != weight_is_stated(from))
        merge_take_unit(weight_is_stated(into) ? from : into, weight_is_stated(into) ? into : from);
    merge_columns(header, other);
    if (other->keep_order)
        profile_keep_order(into);
    for (size_t i = 0; header->columns.are_kept && i < header->columns.count; i++) {
        match_events(into, from, i);
        match_events(from, into, i);
    }
    double seen = weight_observations(into), other_seen = weight_observations(from);
    if (!raise_frequency(into, other->frequency) || !raise_frequency(from, header->frequency) ||
        !weight_refine(into, other->decimals) || !weight_refine(from, header->decimals) ||
        profile_total(from) > WEIGHT_MAX - profile_total(into))
        return error_set(error, "the counts add up to more than 63 bits can hold");
    header->observations_assumed = is_assumed(into) || is_assumed(from);
    header->observations = pool(into, seen, from, other_seen);
    header->keeps_step |= other->keeps_step;
    header->unsampled_hidden = sum(header->unsampled_hidden, other->unsampled_hidden);
    if (header->unfiltered || other->unfiltered)
        header->unfiltered = sum(weight_unfiltered(into), weight_unfiltered(from));
    header->frequency = other->frequency ? header->frequency : 0;
    comments_share(into, from);
    copy_stacks(into, from, NULL, NULL);
    return true;
}
