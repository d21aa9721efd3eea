/* The table of a profile's skynet services. */
#pragma once

#include "collapse/model/profile.h"

#include <stdio.h>

/* The `most_rows` heaviest services (0 for all), and rows for the rest of the profile, followed by
 * an empty line; or nothing, if it has no service. A row begins with a name, and so cannot be taken
 * for one of the table of functions. */
void services_print(const struct profile *profile, size_t most_rows, const char *indent, FILE *out);
