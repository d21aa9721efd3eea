/* Finding libluasamp.so, and its sibling for musl. */
#pragma once

#include "collapse/base/error.h"
#include "preload/libc/kind.h"

/* The absolute path of the library that was built or installed with this program; NULL if it is
 * missing. */
const char *library_path_for(enum libc_kind libc, struct error *error);

/* The same for the C library of this system's shell, if there is one for that. */
const char *library_path(struct error *error);
