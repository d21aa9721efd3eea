/* Looks from outside at the pieces that have been suspended for long. A coroutine that is never
 * resumed makes no record: it may still be waiting, or its host may have dropped it, as nginx does
 * when a client has gone. */
#pragma once

#include "agent/sink/latency/pieces.h"

/* Adds a source, which uses `pieces` until the session closes it. It leaves each piece that is
 * still open as of the last moment at which its process was seen. */
void sleepers_add(struct pieces *pieces);
