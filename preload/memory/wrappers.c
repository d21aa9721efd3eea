#include "preload/memory/wrappers.h"

#include "preload/memory/allocation.h"
#include "preload/memory/births.h"
#include "preload/memory/gaps.h"
#include "preload/signal/process.h"

#define EACH_WRAPPER(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11)
#define PLUS_ONE(number) +1 /* NOLINT(bugprone-macro-parentheses) */

enum {
    WRAPPERS = 0 EACH_WRAPPER(PLUS_ONE)
};

typedef void *allocator(void *data, void *block, size_t old_size, size_t size);

LIBC_THREAD_LOCAL bool wrappers_are_calling;

/* Set before a wrapper is handed out. A wrapper goes on to its target: a lister, or else the
 * callee. That is an announcer, or else the original. */
static allocator *_Atomic originals[WRAPPERS], *_Atomic callees[WRAPPERS],
    *_Atomic targets[WRAPPERS];
static _Atomic bool announces_calls;

static inline void *call(allocator *_Atomic *function, void *data, void *block, size_t old_size,
                         size_t size)
{
    return atomic_load_explicit(function, memory_order_relaxed)(data, block, old_size, size);
}

static void *intercept(void *data, void *block, size_t old_size, size_t size, unsigned number,
                       bool has_run_out);

/* These run for every allocation and release. Unless the block is sampled, they leave no frame. */
#define DEFINE(number)                                                                             \
    static void *wrapper_##number(void *data, void *block, size_t old_size, size_t size)           \
    {                                                                                              \
        if (__builtin_expect(gaps_run_out(size), 0))                                               \
            return intercept(data, block, old_size, size, number, true);                           \
        if (block && __builtin_expect(blocks_may_hold(block), 0))                                  \
            return intercept(data, block, old_size, size, number, false);                          \
        return call(&targets[number], data, block, old_size, size);                                \
    }                                                                                              \
    static void *lister_##number(void *data, void *block, size_t old_size, size_t size)            \
    {                                                                                              \
        allocator *callee = atomic_load_explicit(&callees[number], memory_order_relaxed);          \
        return births_may_concern(block, old_size, size)                                           \
                   ? births_allocate(data, block, old_size, size, callee)                          \
                   : callee(data, block, old_size, size);                                          \
    }                                                                                              \
    static void *announcer_##number(void *data, void *block, size_t old_size, size_t size)         \
    {                                                                                              \
        wrappers_are_calling = true;                                                               \
        void *result = call(&originals[number], data, block, old_size, size);                      \
        wrappers_are_calling = false;                                                              \
        return result;                                                                             \
    }
EACH_WRAPPER(DEFINE)

#define ROW(number) {wrapper_##number, lister_##number, announcer_##number},
static const struct {
    allocator *wrapper, *lister, *announcer;
} functions[WRAPPERS] = {EACH_WRAPPER(ROW)};

static __attribute__((noinline)) void *intercept(void *data, void *block, size_t old_size,
                                                 size_t size, unsigned number, bool has_run_out)
{
    struct allocation allocation = {
        .wrapper = (uint64_t)functions[number].wrapper,
        .data = (uint64_t)data,
        .old = block,
        .type = block ? 0 : old_size,
        .size = size,
    };
    allocation_begin(&allocation, has_run_out);
    void *result = call(&targets[number], data, block, old_size, size);
    allocation_end(&allocation, result);
    return result;
}

static void aim(unsigned number)
{
    callees[number] = announces_calls ? functions[number].announcer : originals[number];
    targets[number] =
        process.settings.lists_coroutines ? functions[number].lister : callees[number];
}

uint64_t wrappers_for(uint64_t address)
{
    for (unsigned number = 0; number < WRAPPERS; number++) {
        allocator *found = NULL;
        if (!atomic_compare_exchange_strong(&originals[number], &found, (allocator *)address) &&
            (uint64_t)found != address)
            continue;
        aim(number);
        return (uint64_t)functions[number].wrapper;
    }
    return 0;
}

uint64_t wrappers_original(uint64_t function)
{
    for (unsigned number = 0; number < WRAPPERS; number++)
        if ((uint64_t)functions[number].wrapper == function)
            return (uint64_t)atomic_load(&originals[number]);
    return function;
}

void wrappers_follow_settings(void)
{
    for (unsigned number = 0; number < WRAPPERS && originals[number]; number++)
        aim(number);
}

void wrappers_announce_calls(void)
{
    announces_calls = true;
    wrappers_follow_settings();
}
