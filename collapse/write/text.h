/* Profiles as plain text, for a terminal. */
#pragma once

#include "collapse/model/diff.h"

#include <stdio.h>

struct text_options {
    size_t top;                 /* rows to show; 0 shows all */
    bool by_total;              /* sort by total weight, not by self weight */
    bool unnamed;               /* give native frames without a symbol rows of their own */
    const struct labels_by *by; /* optional: these labels' values get rows above the functions */
    bool source;                /* the hot lines amid their source, in place of the table */
    const char *source_root;    /* where source files are looked for first; may be NULL */
};

/* Each function's self and total share, with the sampling error. */
void text_table(const struct profile *profile, const struct text_options *options, FILE *out);

/* Each function's old and new shares, with the changes within sampling error marked. */
void text_diff(const struct diff *diff, const struct text_options *options, FILE *out);

/* The `top` hottest lines (0 for all) amid their source. */
void text_source(const struct profile *profile, size_t top, const char *root, FILE *out);

/* Whether any frame names a file. */
bool text_has_source(const struct profile *profile);
