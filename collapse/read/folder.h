/* The profiles in a folder. */
#pragma once

#include "collapse/base/error.h"

#include <stddef.h>

struct folder {
    char **paths; /* in order of the times in their names, and then of their names */
    size_t count;
    size_t others; /* profiles that were left out for being no periods */
};

/* If any profile's name holds a time as %t writes it, only such files are listed, so that a sum
 * which was saved beside its periods does not count again. Never listed: hidden files, logs,
 * formats that are not read, subfolders, and a second name of one file. Free it whether or not this
 * succeeds. */
bool folder_list(struct folder *folder, const char *path, struct error *error);

void folder_free(struct folder *folder);
