/* Adding up the files behind one profile of `report` or `diff`, one at a time. */
#pragma once

#include "agent/options/options.h"
#include "collapse/write/write.h"

/* Of one of so many sides, cut to its range; NULL on failure. Sets the name that messages give it.
 */
struct profile *report_sum(const struct options *options, const struct format *format, int side,
                           int sides, const char **name, struct error *error);
