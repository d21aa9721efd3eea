/* A source file that a profile names, and whether it is the one that ran. */
#pragma once

#include "collapse/base/span.h"
#include "collapse/model/profile.h"

#include <time.h>

struct source_file {
    char *text;
    size_t *ends; /* ends[n] is where line n ends, and ends[0] is 0 */
    size_t count; /* of lines */
    time_t written;
};

/* Looks under `root`, if that is not NULL, and then where the path says. Fails with errno, EINVAL
 * for what is not a regular file, and then has no lines. */
bool source_file_read(struct source_file *source, const char *path, const char *root);
void source_file_free(struct source_file *source);

/* Lines that it has, counted from 1. */
struct span source_file_lines(const struct source_file *source, size_t first, size_t last);

/* Why it seems not to be the profile's `file`, or NULL. The caller frees it. */
char *source_file_doubt(const struct source_file *source, const struct profile *profile,
                        const char *file);
