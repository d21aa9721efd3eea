/* Profiles as plain text, for a terminal. */
#pragma once

#include "collapse/model/diff.h"
#include "collapse/write/heading.h"

#include <stdio.h>

struct text_options {
    size_t top;    /* rows to show; 0 shows all */
    bool by_total; /* sort by total weight, not by self weight */
    bool unnamed;  /* give native frames without a symbol rows of their own */
};

/* Each function's self and total share, with the sampling error. */
void text_table(const struct profile *profile, const struct text_options *options, FILE *out);

/* Each function's old and new shares, with the changes within sampling error marked. */
void text_diff(const struct diff *diff, const struct text_options *options, FILE *out);

/* Prints the lines, and frees them. */
void text_lines(struct heading heading, FILE *out);

/* The profile's headline and comments, each after the prefix. */
void text_heading(const struct profile *profile, const char *prefix, FILE *out);

/* The `top` hottest lines (0 for all) amid their source. Files are looked for under `root`, if that
 * is not NULL, and then where the profile says. */
void text_source(const struct profile *profile, size_t top, const char *root, FILE *out);

/* Whether any frame names a file. */
bool text_has_source(const struct profile *profile);
