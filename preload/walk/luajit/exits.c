#include "preload/walk/luajit/exits.h"

#include "preload/walk/hash.h"
#include "preload/walk/lua/callsite.h"
#include "preload/walk/luajit/heap.h"
#include "preload/walk/luajit/name.h"

#include <stdatomic.h>

enum {
    VERDICT_BITS = 7
};

/* A hash of what was asked, with the answer in its lowest bit. Relaxed: each stands alone. */
static _Atomic uint64_t verdicts[1 << VERDICT_BITS];

/* lua-resty-core's ngx.exit ends in a tail call of coroutine.yield. Nothing else in nginx does,
 * since a script's coroutine.yield is a function of nginx's own. */
static __attribute__((cold, noinline)) bool judge(const struct luajit *vm,
                                                  const struct luajit_cursor *cursor, bool is_yield)
{
    struct heap heap = luajit_heap(vm, cursor);
    struct heap_link ngx = heap_field(&heap, heap_loaded(&heap), "ngx");
    char name[NAME_MAX_SIZE];
    if (is_yield)
        return heap_field(&heap, ngx, "exec").object && !callsite_name(&heap, name);
    return heap_field(&heap, ngx, "exit").object == cursor->function.address ||
           heap_field(&heap, ngx, "exec").object == cursor->function.address ||
           heap_field(&heap, ngx, "redirect").object == cursor->function.address;
}

bool luajit_has_exited(const struct luajit *vm, const struct luajit_cursor *cursor, bool is_yield)
{
    uint64_t question =
        hash_word(hash_word(0, cursor->global), luajit_native_code(vm, &cursor->function));
    struct luajit_cursor caller = *cursor;
    if (is_yield && luajit_cursor_next(vm, &caller) == LUAJIT_MOVED && caller.has_function)
        question = hash_word(hash_word(question, caller.pc), caller.function.proto.size);
    _Atomic uint64_t *slot = &verdicts[question >> (64 - VERDICT_BITS)];
    uint64_t verdict = atomic_load_explicit(slot, memory_order_relaxed);
    if ((verdict ^ question) > 1) {
        verdict = (question & ~UINT64_C(1)) | judge(vm, cursor, is_yield);
        atomic_store_explicit(slot, verdict, memory_order_relaxed);
    }
    return verdict & 1;
}
