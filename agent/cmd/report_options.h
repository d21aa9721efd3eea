/* The options of `luasamp report` and `luasamp diff`, and reading their input. */
#pragma once

#include "collapse/model/filter.h"
#include "collapse/write/text.h"
#include "collapse/write/write.h"

struct report_options {
    struct write_request request; /* with the defaults filled in */
    struct filter filter;
    enum profile_unit unit; /* of files that do not say */
    bool skips_malformed;
    char **files;
    int file_count;
};

/* Parses the arguments, calls `run` and returns the exit status. `usage` goes above the options in
 * the help. `run` returns an exit status, and sets `error` unless that is 0. */
int report_main(int argc, char **argv, const char *usage, bool is_diff,
                int (*run)(const struct report_options *options, struct error *error));

/* Reads and adds up the files, and filters the sum. NULL on failure, and if nothing is left. */
struct profile *report_read(const struct report_options *options, char **files, int count,
                            struct error *error);
