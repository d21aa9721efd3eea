/* What a new program inherits of the shared signals. The kernel does not know that the host has
 * blocked the sampling signal, or ignores one of the three, so for the moment of an exec or a spawn
 * it is told. Async-signal-safe, and safe in a child of vfork. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct inherited_signals {
    uint64_t blocked, ignored;
};

/* `is_brief` is false for a call that lasts as long as the new program runs. */
struct inherited_signals inherited_signals_begin(bool is_brief);

/* If the call returns. Leaves errno alone. */
void inherited_signals_end(struct inherited_signals inherited);
