/* `luasamp jit`: LuaJIT aborts a trace by throwing an exception, which it does through an import
 * slot. The hook there only reads, and holds nothing when it passes the exception on. */
#include "preload/walk/luajit/jit.h"
#include "preload/hooks/hooks.h"
#include "preload/loader/imports.h"
#include "preload/loader/next.h"
#include "preload/memory/visit.h"
#include "preload/signal/emit.h"
#include "preload/signal/process.h"
#include "preload/signal/runtimes.h"
#include "preload/walk/walker.h"
#include "preload/wire/clock.h"

#include <string.h>

#define RAISE "_Unwind_RaiseException"

extern const struct walker luajit_walker;

typedef int raise_function(void *exception);

/* Set once, before any slot leads to the hook. */
static raise_function *next_raise;

struct thrower {
    uint64_t ip, sp;
};

struct binding {
    void *if_lazy; /* what the loader would fill the slot with */
    bool is_hooked;
};

static void send(struct walk *walk, struct jit_record *record)
{
    (void)walk;
    record->record = (struct record){.size = sizeof *record, .type = RECORD_JIT};
    record->time_ns = clock_now();
    emit_record(&record->record);
}

static void look_at_error(struct thread *thread, void *context)
{
    const struct thrower *thrower = context;
    struct walk *walk = &thread->walk;
    for (unsigned i = 0; i < walk->runtime_count; i++) {
        const struct runtime *runtime = &walk->runtimes[i];
        if (runtime->walker == &luajit_walker && module_contains(&runtime->module, thrower->ip)) {
            struct luajit vm = luajit_open(walk, runtime);
            luajit_jit_catch(&vm, thrower->sp);
        }
    }
}

static __attribute__((noinline)) void watch(struct thrower thrower)
{
    if (process_is_profiled() && process.settings.watches_jit)
        visit(look_at_error, &thrower);
}

static int hook_raise(void *exception)
{
    watch((struct thrower){(uint64_t)__builtin_return_address(0), (uint64_t)__builtin_dwarf_cfa()});
    return next_raise(exception);
}

/* A second LuaJIT with another unwinder is left alone. */
static void *choose_hook(const struct import *import, void *context)
{
    struct binding *binding = context;
    void *target = import->is_lazy ? binding->if_lazy : (void *)import->target;
    binding->is_hooked = target == (void *)hook_raise;
    if (strcmp(import->name, RAISE) != 0 || !target || binding->is_hooked)
        return NULL;
    /* An import is offered as bound before it is known to be lazy. */
    if (!next_raise && target == binding->if_lazy)
        next_raise = (raise_function *)target;
    binding->is_hooked = target == (void *)next_raise;
    return binding->is_hooked ? (void *)hook_raise : NULL;
}

static bool hook_module(struct memory *memory, const struct loaded_module *loaded)
{
    void *pin = loaded_pin(memory, loaded);
    if (!pin)
        return false;
    struct binding binding = {.if_lazy = next_global(RAISE)};
    if (!binding.if_lazy)
        binding.if_lazy = NEXT(dlsym)(pin, RAISE);
    dlerror();
    imports_rewrite(memory, loaded, RAISE, choose_hook, &binding);
    dlclose(pin);
    return binding.is_hooked;
}

void hooks_bind_jit(struct memory *memory, const struct loaded_module *modules, uint32_t count)
{
    struct runtime runtimes[WALK_MAX_RUNTIMES];
    if (!count || !process.settings.watches_jit)
        return;
    luajit_jit_listener = send;
    for (unsigned r = runtimes_list(memory, runtimes); r--;) {
        struct luajit vm = luajit_open_memory(memory, &runtimes[r]);
        for (uint32_t i = 0; runtimes[r].walker == &luajit_walker && i < count; i++)
            if (runtimes[r].module.start == modules[i].module.start)
                send(NULL, &(struct jit_record){.event = JIT_LOADED,
                                                .is_hooked = vm.facts->compiler.attempt &&
                                                             hook_module(memory, &modules[i])});
    }
}
