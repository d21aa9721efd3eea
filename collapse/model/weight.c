#include "collapse/model/weight.h"

#include "collapse/base/alloc.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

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

bool weight_is_time(const struct profile *profile)
{
    enum profile_unit unit = profile_header(profile)->unit;
    return unit == PROFILE_OFFCPU_MICROSECONDS || unit == PROFILE_WALL_MICROSECONDS;
}

static double plain(const struct profile *profile, uint64_t weight)
{
    return (double)weight / (double)weight_one(profile_header(profile)->decimals);
}

struct weight_text weight_rounded(const struct profile *profile, uint64_t weight)
{
    if (!weight_is_time(profile))
        return weight_number(profile, weight);
    struct weight_text out;
    double microseconds = plain(profile, weight);
    if (microseconds >= 1e6)
        snprintf(out.text, sizeof out.text, "%.2f s", microseconds / 1e6);
    else if (microseconds >= 1e3)
        snprintf(out.text, sizeof out.text, "%.1f ms", microseconds / 1e3);
    else
        snprintf(out.text, sizeof out.text, "%.0f us", microseconds);
    return out;
}

struct weight_text weight_with_unit(const struct profile *profile, uint64_t weight)
{
    struct weight_text out = weight_rounded(profile, weight);
    size_t size = strlen(out.text);
    if (!weight_is_time(profile))
        snprintf(out.text + size, sizeof out.text - size, " sample%s",
                 strcmp(out.text, "1") ? "s" : "");
    return out;
}

const char *weight_mode(const struct profile *profile)
{
    const struct profile_mode *mode = profile_header(profile)->mode;
    return mode ? mode->title : "";
}

char *weight_headline(const struct profile *profile)
{
    const struct profile_header *header = profile_header(profile);
    char rate[32] = "", duration[48] = "";
    if (header->frequency && !weight_is_time(profile))
        snprintf(rate, sizeof rate, " at %u Hz", header->frequency);
    if (header->duration_ns)
        snprintf(duration, sizeof duration, ", over %.2f s", (double)header->duration_ns / 1e9);
    return alloc_format("%s%s%s%s%s", weight_mode(profile), header->unit ? " profile: " : "",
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

double weight_observations(const struct profile *profile)
{
    const struct profile_header *header = profile_header(profile);
    if (header->observations)
        return (double)header->observations;
    return weight_is_time(profile) || header->decimals ? 0 : (double)weight_sampled(profile);
}
