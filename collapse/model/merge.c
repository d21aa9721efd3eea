#include "collapse/model/merge.h"

#include "collapse/model/comments.h"
#include "collapse/model/copy.h"
#include "collapse/model/weight.h"

#include <math.h>
#include <stdlib.h>

const char *merge_unit_name(const struct profile *profile)
{
    static const char *const names[] = {
        [PROFILE_UNKNOWN] = "counts of no stated unit",
        [PROFILE_CPU_SAMPLES] = "CPU samples",
        [PROFILE_OFFCPU_MICROSECONDS] = "off-CPU microseconds",
        [PROFILE_WALL_MICROSECONDS] = "wall-clock microseconds",
    };
    return names[profile_header(profile)->unit];
}

bool merge_units_agree(const struct profile *left, const struct profile *right)
{
    enum profile_unit left_unit = profile_header(left)->unit;
    enum profile_unit right_unit = profile_header(right)->unit;
    return !left_unit || !right_unit || left_unit == right_unit;
}

static bool raise_frequency(struct profile *profile, uint32_t frequency)
{
    struct profile_header *header = profile_header(profile);
    if (!header->frequency || header->frequency >= frequency)
        return true;
    if (!weight_is_time(profile)) {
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
    header->duration_ns = 0;
    if (count > 1 && !header->start_ns)
        return;
    uint64_t reached = 0;
    for (const struct merge_span *span = spans; span < spans + count; span++) {
        uint64_t end = span->start_ns + span->duration_ns;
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

bool merge_profile(struct profile *into, struct profile *from, struct error *error)
{
    struct profile_header *header = profile_header(into), *other = profile_header(from);
    if (!merge_units_agree(into, from))
        return error_set(error, "cannot add %s to %s", merge_unit_name(from),
                         merge_unit_name(into));
    if (!profile_total(from))
        return true;
    if (!profile_total(into)) {
        *header = *other;
        copy_stacks(into, from, NULL, NULL);
        return true;
    }
    header->unit = other->unit = header->unit ? header->unit : other->unit;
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
    if (!comments_share(into, from))
        profile_comment(into, "Remarks that hold for only some of the files are left out.");
    copy_stacks(into, from, NULL, NULL);
    return true;
}
