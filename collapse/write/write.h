/* Writing a profile in any output format. */
#pragma once

#include "collapse/base/error.h"
#include "collapse/model/profile.h"

#include <stdio.h>

struct diff;
struct format;

/* By its --format name; NULL, with the known names in the error, if there is none. */
const struct format *format_named(const char *name, struct error *error);

/* Each --format name in turn, and then NULL. */
const char *format_name(size_t index);

/* By the path's extension; folded if that says nothing. */
const struct format *format_for_path(const char *path);

/* Its usual one, such as ".pb.gz". */
const char *format_extension(const struct format *format);

/* Whether the format shows stacks' pid, thread and service labels. */
bool format_shows_labels(const struct format *format);

/* Whether the format shows time order, given profile_header.keep_order. */
bool format_shows_order(const struct format *format);

/* Whether it has a place for what is said about a profile, such as a warning. */
bool format_shows_remarks(const struct format *format);

/* Only a format that shows a diff can write one. A failure is left in the stream's error flag. */
bool format_shows_diff(const struct format *format);
void format_write_diff(const struct format *format, const struct diff *diff, FILE *out);

struct write_request {
    const char *path; /* "-" is standard output */
    const struct format *format;
    size_t limit; /* keep only this many of the heaviest stacks; 0 keeps all */
};

/* Whether `path` could be written now. Leaves nothing behind and changes no existing file. */
bool write_check(const char *path, struct error *error);

/* Replaces a regular file atomically, so that a failure leaves the last good one. Mode 0644 at
 * most. A device or pipe is written in place. */
bool write_profile(const struct profile *profile, const struct write_request *request,
                   struct error *error);
