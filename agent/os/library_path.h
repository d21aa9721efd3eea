/* Finding libluasamp.so. */
#pragma once

#include "collapse/base/error.h"

/* The absolute path of the library that was built or installed with this program; NULL if it is
 * missing. */
const char *library_path(struct error *error);
