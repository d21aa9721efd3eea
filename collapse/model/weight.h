/* Weights as people read them. */
#pragma once

#include "collapse/model/profile.h"

/* The largest total that is read or merged: pprof's numbers are signed. */
#define WEIGHT_MAX ((uint64_t)INT64_MAX)

struct weight_text {
    char text[48];
};

/* 10^decimals: the weight of one sample or microsecond. */
uint64_t weight_one(unsigned decimals);

/* Gives the profile at least that many decimals. False if its total would not fit. */
bool weight_refine(struct profile *profile, unsigned decimals);

/* The exact number: "1200" or "12.5". */
struct weight_text weight_number(const struct profile *profile, uint64_t weight);

/* For a table or a tooltip: the number of samples, or a time such as "1.20 s". */
struct weight_text weight_rounded(const struct profile *profile, uint64_t weight);

/* The same, with " samples" after a number. */
struct weight_text weight_with_unit(const struct profile *profile, uint64_t weight);

bool weight_is_time(const struct profile *profile);

/* The profile in a line, such as "CPU profile: 297 samples at 99 Hz, over 3.00 s". The caller
 * frees it. */
char *weight_headline(const struct profile *profile);

/* "CPU", "Off-CPU", "Wall-clock", or "" if the unit is unknown. */
const char *weight_mode(const struct profile *profile);

double weight_percent(const struct profile *profile, uint64_t weight);

/* The total, less PROFILE_NOT_SAMPLED. */
uint64_t weight_sampled(const struct profile *profile);

/* The total, with what filters and limits have taken out. */
uint64_t weight_unfiltered(const struct profile *profile);

/* The number of sightings behind the profile; 0 if it cannot be told. A profile of unknown unit
 * is taken to count samples. */
double weight_observations(const struct profile *profile);
