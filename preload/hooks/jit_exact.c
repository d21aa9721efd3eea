/* --jit-exact: has LuaJIT's recorder mark each change of function, or of line, in its traces.
 *
 * Markers must be asked for before a VM compiles anything, and an executable with LuaJIT linked in
 * makes its VM without any call that could be hooked. But when a VM opens its libraries, it asks
 * the C library for LUA_PATH, and then its C frame is on the stack. */
#include "preload/hooks/hooks.h"
#include "preload/loader/imports.h"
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

static char *hook_getenv(const char *name);
static struct import_hook hooks[] = {{.name = "getenv", .hook = hook_getenv}, {0}};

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
        if (runtime->walker == &luajit_walker && module_contains(&runtime->module, caller)) {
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
    return ((__typeof__(&hook_getenv))hooks->next)(name);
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
                imports_hook(memory, &modules[i], hooks);
}
