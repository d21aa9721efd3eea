/* Whether the profiles that `report` and `diff` read agree with the options and with each other.
 * Errors call a profile by `name`. */
#pragma once

#include "agent/options/options.h"

/* `wanted` is what --mode says, or NULL. */
bool report_apply_mode(const char *wanted, struct profile *profile, const char *name,
                       struct error *error);

/* Adds the profile to the sum, if their units agree. */
bool report_merge(const struct options *options, struct profile *sum, struct profile *profile,
                  const char *name, struct error *error);

/* Whether the two can be compared. One that does not state its unit may get the other's. */
bool report_check_units(const struct options *options, struct profile *old, struct profile *new,
                        struct error *error);

/* Whether it has the labels that --by and --where name. */
bool report_check_labels(const struct options *options, const struct profile *profile,
                         const char *name, struct error *error);
