/* The library's side of preload/wire/births.h. It knows a coroutine by the allocator's calls: a
 * block for the state, and at once another for its stack. */
#pragma once

#include "preload/libc/libc.h"
#include "preload/walk/gc.h"
#include "preload/wire/births.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

extern struct births births;

/* The block that this thread was last given, if that may be a state. */
extern LIBC_THREAD_LOCAL void *births_candidate;

/* The size of upstream LuaJIT's states. That of a narrow build once there is one, since a wide one
 * has tables of that size. Relaxed: a birth that is missed is found by a search. */
extern _Atomic size_t births_luajit_size;

/* Lua 5.1 and LuaJIT tell the allocator no type. */
static inline bool births_is_untyped_state(size_t size)
{
    enum {
        OPENRESTY_MORE = 16,
        LUA_51 = 184,
    };
    return size - atomic_load_explicit(&births_luajit_size, memory_order_relaxed) <=
               OPENRESTY_MORE ||
           size == LUA_51;
}

/* Whether a call of an allocator is to go through births_allocate. Quick. */
static inline bool births_may_concern(const void *block, size_t old_size, size_t size)
{
    enum {
        TYPE_THREAD = 8
    };
    return births_candidate ||
           (block ? births_is_untyped_state(old_size)
                  : old_size == TYPE_THREAD || (!old_size && births_is_untyped_state(size)));
}

void births_note_resume(uint64_t state);

/* For a VM whose allocator has just been wrapped. */
void births_note_vm(const struct vm_heap *heap);

void *births_allocate(void *data, void *block, size_t old_size, size_t size,
                      void *(*allocator)(void *data, void *block, size_t old_size, size_t size));
