/* Our own copy of libunwind's generic library, which the build puts among our code.
 *
 * The loader never hears of it. So it cannot take over a host's exceptions, share a lock with the
 * host's libunwind or be replaced by that, and it needs nothing of the host's C library. */
#pragma once

#include <stdbool.h>

/* Makes libunwind's functions callable, by one thread at a time: its locks do nothing. Call it
 * once. Async-signal-safe. */
bool embedded_link(void);
