/* What a coroutine in skynet.call is waiting for. */
#pragma once

#include "preload/walk/lua/heap.h"
#include "preload/walk/walk.h"

#define CALLEE_OPENING "[call to "

/* `frame` has yielded, in a skynet service. If it is skynet's wait for a reply, adds a frame for
 * the callee: MARKER_CALLEE with its handle, or a marker with the name that was called. */
void callee_add(struct walk *walk, const struct heap *heap, const struct heap_function *frame);
