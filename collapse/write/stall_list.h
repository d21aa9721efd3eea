/* Stalls as plain text. Times of day are local. */
#pragma once

#include "collapse/model/stalls.h"

#include <stdio.h>

/* A heading, and the `top` longest; 0 shows all. */
void stall_list_all(const struct stalls *stalls, size_t top, FILE *out);

/* After an empty line: when and where, and each state's time with its stacks. */
void stall_list_one(const struct stall *stall, const struct profile *frames, FILE *out);

/* The same in one line, for a log. The caller frees it. */
char *stall_list_line(const struct stall *stall, const struct profile *frames);
