/* The hooks on lua_resume, lua_pcall(k) and lua_yield(k). They exist only in import slots, so a
 * host that looks for Lua by name never finds ours. They serve one Lua library in a process. */
#pragma once

#include "preload/loader/loaded.h"

void hooks_bind_lua(struct memory *memory, const struct loaded_module *modules, uint32_t count);
