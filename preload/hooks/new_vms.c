/* Catching a VM as it is made. An executable with Lua linked in makes one without any call that
 * could be hooked. But when a VM opens its libraries, it asks the C library for LUA_PATH, and is
 * then on the stack.
 *
 * That is the moment to watch its allocator. For --jit-exact it is the moment to have LuaJIT's
 * recorder mark each change of line, which must be asked for before it compiles anything. */
#include "preload/hooks/hooks.h"
#include "preload/loader/imports.h"
#include "preload/memory/visit.h"
#include "preload/memory/vms.h"
#include "preload/signal/process.h"
#include "preload/signal/reader.h"
#include "preload/signal/runtimes.h"
#include "preload/signal/sampler.h"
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

static __attribute__((noinline)) void mark_traces(uint64_t caller, uint64_t sp)
{
    int saved_errno = errno;
    struct memory memory = {0};
    struct runtime runtimes[WALK_MAX_RUNTIMES];
    reader_begin(&memory, sampler_can_guard());
    for (unsigned i = runtimes_list(&memory, runtimes); i--;) {
        const struct runtime *runtime = &runtimes[i];
        if (runtime->walker == &luajit_walker && module_contains(&runtime->module, caller)) {
            struct luajit vm = luajit_open_memory(&memory, runtime);
            turn_markers_on(&vm, sp);
        }
    }
    errno = saved_errno;
}

static void watch_allocator(struct thread *thread, void *unused)
{
    (void)unused;
    visit_walk(&thread->walk);
    vms_notice_at(&thread->walk, thread->walk.global);
}

static char *hook_getenv(const char *name)
{
    bool is_sign = strncmp(name, "LUA_PATH", strlen("LUA_PATH")) == 0 && process_region();
    if (is_sign && process.settings.jit_exact)
        mark_traces((uint64_t)__builtin_return_address(0), (uint64_t)__builtin_dwarf_cfa());
    if (is_sign && settings_wrap_allocators(&process.settings))
        visit(watch_allocator, NULL);
    return ((__typeof__(&hook_getenv))hooks->next)(name);
}

static bool wants_hook(const struct walker *walker)
{
    return (process.settings.jit_exact && walker == &luajit_walker) ||
           (settings_wrap_allocators(&process.settings) && walker->find_heap);
}

void hooks_bind_new_vms(struct memory *memory, const struct loaded_module *modules, uint32_t count)
{
    struct runtime runtimes[WALK_MAX_RUNTIMES];
    bool is_wanted =
        count && (process.settings.jit_exact || settings_wrap_allocators(&process.settings));
    unsigned runtime_count = is_wanted ? runtimes_list(memory, runtimes) : 0;
    for (unsigned r = 0; r < runtime_count; r++)
        for (uint32_t i = 0; i < count; i++)
            if (wants_hook(runtimes[r].walker) &&
                runtimes[r].module.start == modules[i].module.start)
                imports_hook(memory, &modules[i], hooks);
}
