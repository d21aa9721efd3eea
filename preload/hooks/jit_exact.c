/* Markers must be asked for before a VM compiles anything, and an executable with LuaJIT linked in
 * makes its VM without any call that could be hooked. But when a VM opens its libraries, it asks
 * the C library for LUA_PATH, and then its C frame is on the stack. */
#include "preload/hooks/jit_exact.h"

#include "preload/loader/imports.h"
#include "preload/loader/next.h"
#include "preload/signal/process.h"
#include "preload/signal/reader.h"
#include "preload/signal/runtimes.h"
#include "preload/walk/luajit/cframe.h"
#include "preload/walk/walker.h"

#include <errno.h>
#include <string.h>

enum {
    CFRAME_REACH = 4096
};

extern const struct walker luajit_walker;

/* Written before any slot leads to the hook. */
static char *(*real_getenv)(const char *name);

static void turn_markers_on(const struct luajit *vm, uint64_t sp)
{
    struct luajit_state state;
    uint32_t mode;
    if (!vm->facts->markers || !luajit_cframe_scan(vm, sp, sp + CFRAME_REACH, &state))
        return;
    uint64_t field = state.global + vm->facts->markers;
    if (memory_u32(vm->memory, field, &mode) && !mode)
        *(uint32_t *)field = LUAJIT_MARK_LINES;
}

static __attribute__((noinline)) void notice_vm(uint64_t caller, uint64_t sp)
{
    int saved_errno = errno;
    struct memory memory = {0};
    struct runtime runtimes[WALK_MAX_RUNTIMES];
    reader_begin(&memory, false);
    for (unsigned i = runtimes_list(&memory, runtimes); i--;) {
        const struct runtime *runtime = &runtimes[i];
        if (runtime->walker == &luajit_walker && runtime->module.start <= caller &&
            caller < runtime->module.end) {
            struct luajit vm = luajit_open_memory(&memory, runtime);
            turn_markers_on(&vm, sp);
        }
    }
    errno = saved_errno;
}

static char *hook_getenv(const char *name)
{
    if (strcmp(name, "LUA_PATH") == 0 && process_region() && process.settings.jit_exact)
        notice_vm((uint64_t)__builtin_return_address(0), (uint64_t)__builtin_dwarf_cfa());
    return real_getenv(name);
}

static void *choose(const struct import *import, void *context)
{
    (void)context;
    if (strcmp(import->name, "getenv") != 0)
        return NULL;
    if (!real_getenv)
        real_getenv = NEXT(dlsym)(RTLD_NEXT, "getenv");
    void *target = import->is_lazy ? NEXT(dlsym)(RTLD_DEFAULT, "getenv") : (void *)import->target;
    return real_getenv && target == real_getenv ? hook_getenv : NULL;
}

void hooks_bind_jit_exact(struct memory *memory, const struct loaded_module *modules,
                          uint32_t count)
{
    struct runtime runtimes[WALK_MAX_RUNTIMES];
    unsigned runtime_count =
        count && process.settings.jit_exact ? runtimes_list(memory, runtimes) : 0;
    for (unsigned r = 0; r < runtime_count; r++)
        for (uint32_t i = 0; i < count; i++)
            if (runtimes[r].walker == &luajit_walker &&
                runtimes[r].module.start == modules[i].module.start)
                imports_rewrite(memory, &modules[i], "getenv", choose, NULL);
}
