/* The Lua API as a module exports it: by its C names, or mangled where Lua was built as C++. */
#pragma once

#include "preload/walk/module.h"

bool api_is_mangled(struct memory *memory, const struct module *module);

/* The address of a function, or 0. */
uint64_t api_export(struct memory *memory, const struct module *module, const char *name);

/* A bit for each of the names, up to a NULL, that the module takes from others. */
uint32_t api_imports(struct memory *memory, const struct module *module, const char *const *names);
