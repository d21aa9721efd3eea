/* What the Lua hooks do for `luasamp latency`. No slot leads here unless that was asked for. */
#pragma once

#include "preload/loader/loaded.h"
#include "preload/signal/calls.h"

/* Every version's parameters are integers or pointers, six at most. */
typedef int api_function(uint64_t state, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);

/* Timing starts, for this profile. Hooks the Lua library's longjmp, to see the calls that it
 * leaves.
 */
void timing_start(struct memory *memory, const struct loaded_module *provider);

/* Slots keep their hooks when a profile ends. */
bool timing_is_on(void);

/* Makes the call, and reports it. */
int timing_call(const struct call_site *site, api_function *function, const uint64_t arguments[5]);
