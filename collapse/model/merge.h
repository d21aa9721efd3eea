/* Adding up profiles that were recorded apart. */
#pragma once

#include "collapse/base/error.h"
#include "collapse/model/profile.h"

/* False only if both units are known and they differ. */
bool merge_units_agree(const struct profile *left, const struct profile *right);

/* Gives a profile whose weights are not stated the unit of another. */
void merge_take_unit(struct profile *profile, const struct profile *stated);

/* Adds `from`, whose unit agrees, to `into`; `from` may be rescaled on the way. CPU samples taken
 * at two rates are converted to the higher one. Columns are kept if both have the same. Fails if
 * the sum is too large. The times are left to merge_times. */
bool merge_profile(struct profile *into, struct profile *from, struct error *error);

struct merge_span {
    uint64_t start_ns, duration_ns, end_ns;
};

/* Gives a sum the first start of its one or more parts, and the time for which any of them ran;
 * neither if a start is unknown. Sorts the spans. */
void merge_times(struct profile *merged, struct merge_span *spans, size_t count);
