/* Two profiles compared by what they gained in each second, and not by shares. */
#include "collapse/model/diff.h"

#include "collapse/base/alloc.h"
#include "collapse/model/margin.h"
#include "collapse/model/retained.h"

#include <math.h>
#include <stdio.h>

static bool is_level(const struct profile *profile)
{
    const struct profile_header *header = profile_header(profile);
    return header->mode ? header->mode->counts & MODE_COUNTS_RELEASES
                        : weight_is_stated(profile) && !weight_is_time(profile);
}

/* What a weight of 1 adds to the rate; 0 if that is not known. */
static double rate_of_one(const struct profile *profile)
{
    const struct profile_header *header = profile_header(profile);
    if (!header->duration_ns || is_level(profile) ||
        (weight_unit(profile) == UNIT_SAMPLES && !header->frequency))
        return 0;
    double unit = weight_is_time(profile)                ? 1e-6
                  : weight_unit(profile) == UNIT_SAMPLES ? 1.0 / header->frequency
                                                         : 1;
    return weight_amount(profile, 1) * unit / ((double)header->duration_ns / 1e9);
}

bool diff_has_rates(const struct diff *diff)
{
    return rate_of_one(diff->old) > 0 && rate_of_one(diff->new) > 0;
}

/* Sightings come at random, so the variance of their number is that number. A weight of nothing may
 * have just missed one. Negative if it cannot be told. */
static double variance(const struct profile *profile, uint64_t weight)
{
    double observations = margin_of(profile).observations;
    if (observations <= 0)
        return -1;
    double each = (double)weight_sampled(profile) / observations;
    return fmax((double)weight, each) * each * rate_of_one(profile) * rate_of_one(profile);
}

/* Time that was not sampled may be any function's. The whole has it, unless a filter took it out.
 */
static double unplaced(const struct profile *profile, uint64_t weight)
{
    uint64_t shown = weight < profile_total(profile) ? profile_unsampled(profile) : 0;
    return ((double)profile_header(profile)->unsampled_hidden + (double)shown) *
           rate_of_one(profile);
}

struct diff_rate diff_rate(const struct diff *diff, uint64_t old_weight, uint64_t new_weight)
{
    struct diff_rate rate = {(double)old_weight * rate_of_one(diff->old),
                             (double)new_weight * rate_of_one(diff->new), .error = -1};
    double of_old = variance(diff->old, old_weight), of_new = variance(diff->new, new_weight);
    if (of_old >= 0 && of_new >= 0)
        rate.error = 3 * sqrt(of_old + of_new) + unplaced(diff->old, old_weight) +
                     unplaced(diff->new, new_weight);
    rate.is_chance = fabs(rate.new - rate.old) <= rate.error;
    return rate;
}

struct weight_text diff_rate_text(const struct diff *diff, double rate)
{
    struct weight_text out;
    if (weight_unit(diff->new) == UNIT_BYTES)
        return weight_size(rate);
    snprintf(out.text, sizeof out.text, rate < 1 ? "%.1f ms" : "%.2f s",
             rate < 1 ? 1000 * rate : rate);
    return out;
}

char *diff_rate_verdict(const struct diff *diff)
{
    const char *what = diff->in_bytes ? "Allocation" : "Time";
    if (is_level(diff->old) || is_level(diff->new) || retained_is_snapshot(diff->new))
        return NULL;
    if (!diff_has_rates(diff))
        return alloc_format("Whether the absolute %s rose is not known: %s not say for how long, "
                            "or at what rate, it was recorded.",
                            diff->in_bytes ? "rate" : "time",
                            rate_of_one(diff->old) > 0   ? "the new profile does"
                            : rate_of_one(diff->new) > 0 ? "the old profile does"
                                                         : "a file does");
    struct diff_rate rate = diff_rate(diff, profile_total(diff->old), profile_total(diff->new));
    char change[64] = "", error[sizeof(struct weight_text) + 64] = "the sampling error is unknown";
    if (rate.old > 0)
        snprintf(change, sizeof change, "%+.1f%%; ", 100 * (rate.new / rate.old - 1));
    if (rate.error >= 0)
        snprintf(error, sizeof error, "sampling alone could move it by %s",
                 diff_rate_text(diff, rate.error).text);
    return alloc_format("%s per second of recording %s from %s to %s (%s%s).", what,
                        rate.is_chance        ? "stayed within sampling error,"
                        : rate.error < 0      ? "went"
                        : rate.new > rate.old ? "rose"
                                              : "fell",
                        diff_rate_text(diff, rate.old).text, diff_rate_text(diff, rate.new).text,
                        change, error);
}
