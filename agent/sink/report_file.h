/* Where a command writes its one report. A file is emptied only when the report is ready, so that a
 * run that fails leaves an earlier one alone. */
#pragma once

#include "agent/options/options.h"

#include <stdio.h>

/* The file of -o, or stdout. NULL if it cannot be written. */
FILE *report_file_open(const struct options *options, struct error *error);

/* Before and after the report is printed. */
bool report_file_begin(FILE *out, struct error *error);
bool report_file_end(FILE *out, struct error *error);

void report_file_close(FILE *out);
