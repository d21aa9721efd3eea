/* The name under which a function's caller calls it, from the caller's bytecode. */
#pragma once

#include "preload/walk/lua/heap.h"

/* Fills NAME_MAX_SIZE bytes. False, with "", unless the name is known to be this function's. */
bool callsite_name(const struct heap *heap, char *name);
