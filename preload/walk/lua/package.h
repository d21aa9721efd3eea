/* The name of the heap's function in package.loaded. */
#pragma once

#include "preload/walk/lua/heap.h"
#include "preload/wire/record.h"

/* Sees each module, with a `table` of 0; and each field of one that holds the function. */
typedef void package_visitor(void *context, uint64_t table, const struct heap_link *link);

/* Gives "module.field", "global" or "module"; or false, and "". `visit` may be NULL. */
bool package_scan(const struct heap *heap, char name[NAME_MAX_SIZE], package_visitor *visit,
                  void *context);
