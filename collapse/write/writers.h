/* One function for each format but text, which takes options. A failed write is left in the
 * stream's error flag. */
#pragma once

#include "collapse/model/diff.h"
#include "collapse/write/text.h"

#include <stdio.h>

void write_folded(const struct profile *profile, FILE *out);
void write_pprof(const struct profile *profile, FILE *out);
void write_bt(const struct profile *profile, FILE *out);
void write_speedscope(const struct profile *profile, FILE *out);
void write_svg(const struct profile *profile, FILE *out);

/* Of profiles in different modes, up to a NULL. */
void write_pprof_modes(const struct profile *const *profiles, FILE *out);
void write_html(const struct profile *const *profiles, const struct text_options *options,
                FILE *out);

void write_folded_diff(const struct diff *diff, FILE *out);
void write_svg_diff(const struct diff *diff, FILE *out);
void write_html_diff(const struct diff *diff, const struct text_options *options, FILE *out);
