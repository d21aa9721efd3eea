/* Holding libdw to a target's view and rights. It knows where debug files lie, but opens them by
 * itself, and asks a debuginfod server for those that it does not find. It has no setting against
 * either, so the agent defines `open` and `dlopen`, which do as ever outside these two calls. */
#pragma once

#include "agent/os/file_view.h"

/* Until libdw_access_end, this thread opens files through file_view_open, and loads no library. */
void libdw_access_begin(const struct file_view *view);
void libdw_access_end(void);
