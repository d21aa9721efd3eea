/* A source file that a profile names, and whether it is the one that ran. */
#pragma once

#include "collapse/model/profile.h"

#include <time.h>

struct source_file {
    char *text;
    size_t *ends; /* ends[n] is where line n ends, and ends[0] is 0 */
    size_t count; /* of lines */
    time_t written;
};

/* Reads the profile's `file`: under `root`, if that is not NULL, or else where the path says.
 * Returns NULL, or why it has no lines or seems not to be the file that ran. The caller frees that.
 */
char *source_file_open(struct source_file *source, const struct profile *profile, const char *file,
                       const char *root);
void source_file_free(struct source_file *source);

/* The start of a line that it has, counted from 1, made printable. The caller frees it. */
char *source_file_shown(const struct source_file *source, size_t number);
