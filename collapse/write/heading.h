/* The lines that stand above a table or a graph. */
#pragma once

#include "collapse/model/profile.h"

#include <stdio.h>

/* Says what the profile holds, with the prefix before each line. */
void heading_describe(const struct profile *profile, const char *prefix, FILE *out);

/* Says what the sampling error rests on, if there is anything to say. `old` is the other side of a
 * comparison, or NULL. */
void heading_caveats(const struct profile *profile, const struct profile *old, FILE *out);
