/* The longest waits of an await profile: what was awaited, and the script's own calls above that.
 */
#pragma once

#include "collapse/model/profile.h"

#include <stdio.h>

/* Prints nothing for a profile of another mode. 0 rows are all. */
void waits_print(const struct profile *profile, size_t most_rows, const char *indent, FILE *out);
