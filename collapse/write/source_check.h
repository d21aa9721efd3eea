/* A profile holds the path of a source, and the file there may be another than the one that ran. */
#pragma once

#include "collapse/model/profile.h"

#include <stdio.h>

/* Why `source` seems not to be the profile's `file`, or NULL; the caller frees it. Rewinds the
 * source. With `knows_starts`, a frame's start_line is where its function begins. */
char *source_check(const struct profile *profile, const char *file, FILE *source,
                   bool knows_starts);
