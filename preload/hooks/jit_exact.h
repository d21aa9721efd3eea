/* --jit-exact: has LuaJIT's recorder mark each change of function, or of line, in its traces. */
#pragma once

#include "preload/loader/loaded.h"

/* Does nothing without that option. */
void hooks_bind_jit_exact(struct memory *memory, const struct loaded_module *modules,
                          uint32_t count);
