/* An injected library interposes nothing, so its hooks on libc go into import slots. */
#pragma once

#include "preload/loader/loaded.h"

/* Does nothing in a profile that began with LD_PRELOAD. */
void hooks_bind_injected(struct memory *memory, const struct loaded_module *modules,
                         uint32_t count);
