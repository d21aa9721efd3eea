/* What the native walk reads from machine code. Each CPU has its own. */
#pragma once

#include "preload/walk/memory.h"

/* Whether the code before an address could be a call through a pointer. */
bool native_code_may_call_pointer(struct memory *memory, uint64_t return_address);
