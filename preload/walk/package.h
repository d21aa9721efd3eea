/* The name of a function in package.loaded. */
#pragma once

#include "preload/walk/heap.h"
#include "preload/wire/record.h"

/* Sees each module, with a `table` of 0; and each field of one that holds the function. */
typedef void package_visitor(void *context, uint64_t table, const struct heap_link *link);

/* Gives "module.field", "global" or "module"; or false, and "". `visit` may be NULL. */
bool package_scan(const struct heap *heap, uint64_t function, char name[NAME_MAX_SIZE],
                  package_visitor *visit, void *context);

/* Whether a module's name is that of the table of globals. */
bool package_is_globals(const struct heap *heap, uint64_t name);
