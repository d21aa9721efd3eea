/* The table of a profile's skynet services, or of the values of another label. */
#pragma once

#include "collapse/model/profile.h"

#include <stdio.h>

/* The `most_rows` heaviest services (0 for all), and rows for the rest of the profile, followed by
 * an empty line; or nothing, if it has no service. A row begins with a name, and so cannot be taken
 * for one of the table of functions. */
void services_print(const struct profile *profile, size_t most_rows, const char *indent, FILE *out);

/* The same for each key of --by that is not luasamp's own. `by` may be NULL. */
void services_print_labels(const struct profile *profile, const struct labels_by *by,
                           size_t most_rows, const char *indent, FILE *out);
