/* `luasamp report --stalls`. */
#pragma once

#include "agent/options/options.h"

/* Returns the exit status, with the error if that is not 0. */
int report_stalls(const struct options *options, struct error *error);

/* Leaves the profile those of its stalls that --where, --focus and --ignore choose. */
void report_choose_stalls(const struct options *options, struct profile *profile);
