#include "preload/memory/births.h"

#include "preload/walk/hash.h"
#include "preload/walk/luajit/width.h"
#include "preload/walk/puc/layout.h"

enum {
    LEAST_STACK = 320, /* Lua 5.1 makes its list of calls first */
    MOST_STACK = 768,
    NEWEST = 64,
    MARKS = 256,
    LUA_51_STATUS = 10,
    NEW_VM_SIZE = 16 << 10, /* at most, before it has its libraries */
};

struct births births;
_Atomic size_t births_luajit_size = sizeof(struct luajit_state);
LIBC_THREAD_LOCAL void *births_candidate;

static void note(const void *block, unsigned flags)
{
    uint64_t number = atomic_fetch_add_explicit(&births.count, 1, memory_order_relaxed);
    atomic_store_explicit(&births.entries[number % BIRTHS_KEPT],
                          (uint64_t)block | flags | births_lap(number), memory_order_relaxed);
}

/* One that is among the newest entries already is left at that. */
void births_note_resume(uint64_t state)
{
    static _Atomic uint64_t marks[MARKS]; /* relaxed, since they are only hints */
    uint64_t count = atomic_load_explicit(&births.count, memory_order_relaxed);
    uint64_t mark = hash_word(count / NEWEST, state);
    _Atomic uint64_t *slot = &marks[(hash_word(0, state) >> 32) % MARKS];
    if (atomic_load_explicit(slot, memory_order_relaxed) == mark)
        return;
    atomic_store_explicit(slot, mark, memory_order_relaxed);
    note((void *)state, BIRTHS_RESUMED);
}

void births_note_vm(const struct vm_heap *heap)
{
    if (heap->layout.address_bits == GC_NARROW_BITS)
        atomic_store_explicit(&births_luajit_size, luajit_narrow.state_size, memory_order_relaxed);
    if (heap->status.bytes > NEW_VM_SIZE)
        note((void *)BIRTHS_LATE_VM, 0);
}

static bool is_suspended(const uint8_t *block, size_t size)
{
    const struct luajit_width *width =
        size < luajit_wide.state_size ? &luajit_narrow : &luajit_wide;
    return (block[width->kind] == LUAJIT_STATE && block[width->state_status] == LUAJIT_YIELDED) ||
           (block[PUC_OBJECT_TAG] == PUC_TYPE_THREAD && block[LUA_51_STATUS] == PUC_STATUS_YIELDED);
}

void *births_allocate(void *data, void *block, size_t old_size, size_t size,
                      void *(*allocator)(void *data, void *block, size_t old_size, size_t size))
{
    if (births_candidate && !block && size - LEAST_STACK <= MOST_STACK - LEAST_STACK)
        note(births_candidate, 0);
    births_candidate = NULL;
    if (block && !size && births_is_untyped_state(old_size) && is_suspended(block, old_size))
        note(block, BIRTHS_FREED);
    if (block || !births_may_concern(block, old_size, size))
        return allocator(data, block, old_size, size);
    return births_candidate = allocator(data, block, old_size, size);
}
