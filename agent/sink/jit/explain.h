/* Why one function runs interpreted: the lines under its row. */
#pragma once

#include "agent/sink/jit/findings.h"

#include <stdio.h>

void explain_function(const struct findings *findings, const struct found_function *function,
                      FILE *out);

/* One line for each kind of abort that was seen, the most frequent first. */
void explain_all_aborts(const struct findings *findings, FILE *out);
