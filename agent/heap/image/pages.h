/* Copying the pages of a process that stands still. */
#pragma once

#include "agent/heap/image/image.h"
#include "collapse/base/error.h"

#include <sys/types.h>

/* Is told how many bytes have been copied. If it returns false, the copying ends. */
typedef bool pages_watcher(void *context, uint64_t copied);

/* Fills an empty image, through any thread of the process. Pages that it never touched are left
 * out: reading them would make the kernel build page tables for it. `watch` may be NULL. */
bool pages_copy(pid_t id, struct image *image, pages_watcher *watch, void *context,
                struct error *error);
