/* Telling a pool's idle coroutine from one that waits, by what its code does next. */
#pragma once

#include "preload/walk/lua/heap.h"
#include "preload/walk/walker.h"

/* `frame` has called coroutine.yield. Gives COROUTINE_WAITING, IDLE or PRIMED. */
enum coroutine_state pool_judge(const struct heap *heap, const struct heap_function *frame);

/* The function that such a frame will call, once it is COROUTINE_PRIMED. */
struct heap_link pool_primed_with(const struct heap *heap, const struct heap_function *frame);
