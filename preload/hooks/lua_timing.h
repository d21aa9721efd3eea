/* What the Lua hooks do for `luasamp latency`. That may be the recording, or a subscriber. */
#pragma once

#include "preload/loader/loaded.h"
#include "preload/signal/calls.h"
#include "preload/signal/subscribers.h"

/* Every version's parameters are integers or pointers, six at most. */
typedef int api_function(uint64_t state, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);

/* Timing is possible from now on, in this profile. Hooks the Lua library's longjmp, to see the
 * calls that it leaves. */
void timing_start(struct memory *memory, const struct loaded_module *provider);

/* Whether anybody has asked for it. Quick. */
static inline bool timing_is_wanted(void)
{
    return process.settings.time_calls || subscribers_may_want(FEED_CALLS);
}

/* Whether it is also possible: slots keep their hooks when a profile ends. */
bool timing_is_on(void);

/* Makes the call, and reports it. */
int timing_call(const struct call_site *site, api_function *function, const uint64_t arguments[5]);
