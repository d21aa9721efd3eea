/* Weights as people read them. */
#pragma once

#include "collapse/model/profile.h"

/* The largest total that is read or merged: pprof's numbers are signed. */
#define WEIGHT_MAX ((uint64_t)INT64_MAX)

struct weight_text {
    char text[48 + PROFILE_TYPE_SIZE];
};

struct weight_name {
    char text[2 * PROFILE_TYPE_SIZE + sizeof " ()"];
};

/* A pprof type's. Time of any unit is weighed in microseconds. */
enum unit weight_unit_of(const struct profile_type *type);

/* 0 if pprof's unit is not one of time. */
uint64_t weight_nanoseconds_in(const char *unit);

/* Weights that are not stated are taken for samples. */
enum unit weight_unit(const struct profile *profile);
bool weight_is_stated(const struct profile *profile);
bool weight_is_time(const struct profile *profile);

/* "CPU samples", "alloc_space (bytes)" and so on, for messages. */
struct weight_name weight_name(const struct profile *profile);

/* The names of the profile's columns, with commas; NULL if it has none. The caller frees them. */
char *weight_type_list(const struct profile *profile);
bool weight_has_type(const struct profile *profile, const char *name);

/* 10^decimals: the weight of one sample or microsecond. */
uint64_t weight_one(unsigned decimals);

/* Gives the profile at least that many decimals. False if its total would not fit. */
bool weight_refine(struct profile *profile, unsigned decimals);

/* In samples, microseconds or bytes. */
double weight_amount(const struct profile *profile, uint64_t weight);

/* The exact number: "1200" or "12.5". */
struct weight_text weight_number(const struct profile *profile, uint64_t weight);

/* Such as "1.5 MB", in powers of 1024, as pprof shows them. */
struct weight_text weight_size(double bytes);

/* For a table or a tooltip: a number, a time such as "1.20 s", or a size such as "1.5 MB". */
struct weight_text weight_rounded(const struct profile *profile, uint64_t weight);

/* What follows a number: "samples", "objects" or another unit. "" for mere counts, times and sizes.
 */
const char *weight_word(const struct profile *profile);

/* As weight_rounded, with that word. */
struct weight_text weight_with_unit(const struct profile *profile, uint64_t weight);

/* The profile in a line, such as "CPU profile: 297 samples at 99 Hz, over 3.00 s". The caller
 * frees it. */
char *weight_headline(const struct profile *profile);

/* "CPU", "Off-CPU", the name of a pprof type, or "" if the unit is unknown. */
const char *weight_mode(const struct profile *profile);

double weight_percent(const struct profile *profile, uint64_t weight);

/* The total, less PROFILE_NOT_SAMPLED. */
uint64_t weight_sampled(const struct profile *profile);

/* The total, with what filters and limits have taken out. */
uint64_t weight_unfiltered(const struct profile *profile);

/* The part of that which is left. */
double weight_filtered_percent(const struct profile *profile);

/* The number of sightings behind the profile; 0 if it cannot be told. A profile of unknown unit
 * is taken to count samples. */
double weight_observations(const struct profile *profile);
