/* Making the region: a sealed file in memory, as large as the limit on file sizes allows. */
#pragma once

#include "collapse/base/error.h"
#include "preload/wire/region.h"

/* Returns it mapped, and its descriptor in `fd`; NULL on failure. */
struct region *region_file_make(const struct settings *settings, int *fd, struct error *error);
