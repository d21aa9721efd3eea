/* --malloc: hooks on the C allocator. They exist only in import slots, and only in such a profile.
 *
 * A host can also free a block by way of a pointer that it took earlier. Such a block is found out
 * when the allocator hands it out again. */
#include "preload/hooks/hooks.h"
#include "preload/loader/imports.h"
#include "preload/loader/next.h"
#include "preload/memory/allocation.h"
#include "preload/memory/gaps.h"
#include "preload/memory/wrappers.h"
#include "preload/signal/emit.h"
#include "preload/signal/process.h"

#include <string.h>

extern const char __ehdr_start[] __attribute__((visibility("hidden")));

/* Those that free come first, and are bound first. */
enum hooked {
    FREE,
    REALLOC,
    MALLOC,
    CALLOC,
    ALIGNED_ALLOC,
    MEMALIGN,
    POSIX_MEMALIGN,
    HOOKED_COUNT
};

/* All of them take whole numbers and pointers, and ignore further arguments. */
typedef void *allocator(uint64_t first, uint64_t second, uint64_t third);

/* Written once, before any slot leads to a hook. */
static allocator *originals[HOOKED_COUNT];
static bool frees_unseen;

static inline void *call(enum hooked which, uint64_t first, uint64_t second, uint64_t third,
                         void **block)
{
    void *result = originals[which](first, second, third);
    *block = which != POSIX_MEMALIGN ? result : (int)(uint64_t)result ? NULL : *(void **)first;
    if (*block && blocks_may_hold(*block) && !wrappers_are_calling)
        allocation_release(*block, 0);
    return result;
}

static __attribute__((noinline)) void *intercept(enum hooked which, uint64_t first, uint64_t second,
                                                 uint64_t third, size_t size, bool has_run_out)
{
    struct allocation allocation = {
        .old = which == REALLOC ? (void *)first : NULL, .size = size, .is_untracked = frees_unseen};
    void *block;
    allocation_begin(&allocation, has_run_out);
    void *result = call(which, first, second, third, &block);
    allocation_end(&allocation, block);
    return result;
}

#define ALLOCATING_HOOK(name, which, size)                                                         \
    static void *name(uint64_t first, uint64_t second, uint64_t third)                             \
    {                                                                                              \
        void *block;                                                                               \
        bool has_run_out = gaps_run_out(size);                                                     \
        return has_run_out || ((which) == REALLOC && blocks_may_hold((void *)first))               \
                   ? intercept(which, first, second, third, size, has_run_out)                     \
                   : call(which, first, second, third, &block);                                    \
    }

ALLOCATING_HOOK(hook_realloc, REALLOC, second)
ALLOCATING_HOOK(hook_malloc, MALLOC, first)
ALLOCATING_HOOK(hook_calloc, CALLOC, (first * second))
ALLOCATING_HOOK(hook_aligned_alloc, ALIGNED_ALLOC, second)
ALLOCATING_HOOK(hook_memalign, MEMALIGN, second)
ALLOCATING_HOOK(hook_posix_memalign, POSIX_MEMALIGN, third)

static void *hook_free(uint64_t block, uint64_t second, uint64_t third)
{
    if (blocks_may_hold((void *)block))
        allocation_release((void *)block, 0);
    return originals[FREE](block, second, third);
}

static const struct {
    const char *name;
    allocator *hook;
} hooks[HOOKED_COUNT] = {
    [FREE] = {"free", hook_free},
    [REALLOC] = {"realloc", hook_realloc},
    [MALLOC] = {"malloc", hook_malloc},
    [CALLOC] = {"calloc", hook_calloc},
    [ALIGNED_ALLOC] = {"aligned_alloc", hook_aligned_alloc},
    [MEMALIGN] = {"memalign", hook_memalign},
    [POSIX_MEMALIGN] = {"posix_memalign", hook_posix_memalign},
};

/* An executable at a fixed address gives a function that it imports the address of its own stub. */
static allocator *find_original(struct memory *memory, const struct loaded_module *modules,
                                uint32_t count, const char *name)
{
    uint64_t address = (uint64_t)next_global(name);
    if (!module_contains(&modules->module, address))
        return (allocator *)address;
    address = 0;
    for (uint32_t i = 0; i < count && !address; i++)
        address = module_export(memory, &modules[i].module, name);
    return (allocator *)address;
}

static void *choose(const struct import *import, void *context)
{
    for (enum hooked which = 0; which < *(const enum hooked *)context; which++)
        if (originals[which] && strcmp(import->name, hooks[which].name) == 0 &&
            (import->is_lazy || import->target == (uint64_t)originals[which]))
            return hooks[which].hook;
    return NULL;
}

void hooks_bind_malloc(struct memory *memory, const struct loaded_module *modules, uint32_t count)
{
    if (!count || !process.settings.malloc)
        return;
    if (!originals[FREE]) {
        for (enum hooked which = HOOKED_COUNT; which--;)
            originals[which] = find_original(memory, modules, count, hooks[which].name);
        frees_unseen = module_contains(&modules->module, (uint64_t)originals[FREE]);
        wrappers_announce_calls();
    }
    if (frees_unseen)
        emit_warning("the program has its own malloc, and calls it where no hook can see: --malloc "
                     "counts only what its libraries allocate, and nothing of that as live");
    const enum hooked ends[] = {MALLOC, HOOKED_COUNT};
    for (size_t pass = 0; pass < sizeof ends / sizeof *ends; pass++)
        for (uint32_t i = 0; i < count; i++)
            if (modules[i].module.start != (uint64_t)__ehdr_start)
                imports_rewrite(memory, &modules[i], "", choose, (void *)&ends[pass]);
}

static void *look_up(void *handle, const char *name)
{
    void *found = NEXT(dlsym)(handle, name);
    for (enum hooked which = 0; found && which < HOOKED_COUNT; which++)
        if (found == originals[which] && strcmp(name, hooks[which].name) == 0)
            return hooks[which].hook;
    return found;
}

void *hooks_malloc_look_up(void *handle, const char *name)
{
    for (enum hooked which = 0; originals[FREE] && handle != RTLD_NEXT && which < HOOKED_COUNT;
         which++)
        if (name && strcmp(name, hooks[which].name) == 0)
            return look_up;
    return NULL;
}
