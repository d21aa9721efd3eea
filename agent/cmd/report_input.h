/* What `luasamp report` and `luasamp diff` share: reading their files as the options say. */
#pragma once

#include "agent/options/options.h"

/* The output that the options ask for, with the defaults filled in. */
struct write_request report_request(const struct options *options);

/* Reads the files, adds them up into `count` profiles, which is 1 or for diff 2, and
 * filters those. Returns an exit status; unless that is 0, it has set the error. Free the profiles
 * either way. */
int report_read(const struct options *options, struct profile **profiles, int count,
                struct error *error);
