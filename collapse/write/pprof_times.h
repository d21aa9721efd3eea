/* The times of a profile's samples, as fields of its pprof file. */
#pragma once

#include "collapse/base/buffer.h"
#include "collapse/model/profile.h"

/* Whether there are any to write. */
bool pprof_times_exist(const struct profile *profile);

/* The file's samples are so many of the profile's stacks, in this order. `factor` makes a weight
 * into the value of the first column, unless the columns are kept. */
void pprof_times_put(struct buffer *out, const struct profile *profile, const uint32_t *order,
                     uint32_t count, uint64_t factor);
