/* The lines that stand above a table or a graph, and what the tables have in common. */
#pragma once

#include "collapse/model/margin.h"

#include <stdio.h>

/* Says what the profile holds, with the prefix before each line. */
void heading_describe(const struct profile *profile, const char *prefix, FILE *out);

/* Says what the sampling error rests on, if there is anything to say. `old` is the other side of a
 * comparison, or NULL. */
void heading_caveats(const struct profile *profile, const struct profile *old, FILE *out);

/* The name of a column of weights: "Samples", "Time", "Size" or "Count". */
const char *heading_unit(const struct profile *profile);

/* A percentage, its sampling error if that is known, and the weight. */
void heading_share(const struct profile *profile, struct margin margin, uint64_t weight, FILE *out);
