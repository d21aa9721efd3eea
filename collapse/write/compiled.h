/* How much of each Lua function ran in LuaJIT's traces. */
#pragma once

#include "collapse/model/profile.h"

#include <stdio.h>

/* Prints nothing unless the profile has seen a JIT at work. With `most_rows` 0 it prints all. No
 * row begins with a number, so none can be taken for one of the table of functions. */
void compiled_print(const struct profile *profile, size_t most_rows, const char *indent, FILE *out);
