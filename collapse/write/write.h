/* Writing a profile in any output format. */
#pragma once

#include "collapse/base/error.h"
#include "collapse/write/text.h"

struct format {
    const char *name;
    const char *extensions[3]; /* the usual one first */
    void (*write)(const struct profile *profile, FILE *out);
    void (*write_diff)(const struct diff *diff, FILE *out); /* NULL if it cannot show one */
    void (*write_modes)(const struct profile *const *profiles, FILE *out); /* or several modes */
    /* In place of those three, for the page, which goes by text_options. */
    void (*write_page)(const struct profile *const *profiles, const struct text_options *options,
                       FILE *out);
    void (*write_page_diff)(const struct diff *diff, const struct text_options *options, FILE *out);
    bool is_text; /* it goes by text_options, and shows a diff, without those functions */
    bool shows_labels;
    bool shows_order;   /* given profile_header.keep_order */
    bool holds_columns; /* all those of a pprof file, and not only the weights */
    bool holds_stalls;
    bool is_bare;       /* it has no place for a remark, such as a warning */
    bool whole_numbers; /* it cannot hold a fraction */
};

/* By its --format name; NULL, with the known names in the error, if there is none. */
const struct format *format_named(const char *name, struct error *error);

/* Each --format name in turn, and then NULL. */
const char *format_name(size_t index);

/* By the path's extension; folded if that says nothing. */
const struct format *format_for_path(const char *path);

struct write_request {
    const char *path; /* "-" is standard output */
    const struct format *format;
    size_t limit; /* keep only this many of the heaviest stacks; 0 keeps all */
    struct text_options text;
    const char *owner; /* optional: the file gets its mark, as mark.h says */
};

/* Whether `path` could be written now. Leaves nothing behind and changes no existing file. */
bool write_check(const char *path, struct error *error);

/* The same for a regular file that is to get the mark of an owner. */
bool write_check_owned(const char *path, const char *owner, struct error *error);

/* Replaces a regular file atomically, so that a failure leaves the last good one. Mode 0644 at
 * most. A device or pipe is written in place. */
bool write_profile(const struct profile *profile, const struct write_request *request,
                   struct error *error);

/* The same for profiles in different modes, up to a NULL. Several need a format that shows them. */
bool write_profiles(struct profile *const *profiles, const struct write_request *request,
                    struct error *error);

/* The same for a comparison, in a format that can show one. */
bool write_diff(const struct diff *diff, const struct write_request *request, struct error *error);
