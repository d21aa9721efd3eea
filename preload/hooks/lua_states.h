/* What the hooks on Lua's API do with a state in a memory profile. */
#pragma once

#include <stdint.h>

/* Makes sure that the VM's allocator is watched. Nearly free if it is. */
void states_see_call(uint64_t state);

/* The same for a new state, which may be 0. */
void states_see_new(uint64_t state);

/* Another Lua serves the hooks from now on. */
void states_forget_layout(void);
