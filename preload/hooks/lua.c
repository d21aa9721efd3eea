/* The hooks on lua_resume, lua_pcall(k) and lua_yield(k). They exist only in import slots, so a
 * host that looks for Lua by name never finds ours. They serve one Lua library in a process.
 *
 * Lua leaves a hook by longjmp, so a hook holds nothing: it notes a hint and ends in a tail call.
 * `luasamp latency` binds other hooks, so that these need not even ask whether to time a call. */
#include "preload/calibrate/puc/api.h"
#include "preload/hooks/hooks.h"
#include "preload/hooks/lua_timing.h"
#include "preload/loader/imports.h"
#include "preload/loader/next.h"
#include "preload/signal/process.h"
#include "preload/signal/thread.h"

enum hooked {
    RESUME,
    PCALL,
    PCALLK,
    YIELD,
    YIELDK,
    HOOKED_COUNT
};

/* Written only while no slot leads to a hook: before binding, or once the provider has gone. */
static api_function *originals[HOOKED_COUNT];
static struct loaded_module provider;
static bool has_rival;

/* A call takes the place of one that was as deep or deeper, and so has ended. Only in the last
 * place can it push out a call around it. */
static inline void note(uint64_t state, uint64_t sp)
{
    struct thread *thread = current_thread;
    if (!thread)
        return;
    struct walk_hint *hint = thread->walk.hints;
    while (hint->sp > sp && hint < &thread->walk.hints[WALK_HINTS - 1])
        hint++;
    *hint = (struct walk_hint){state, sp};
}

#define LUA_HOOK(name, which)                                                                      \
    static int name(uint64_t state, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f)    \
    {                                                                                              \
        note(state, (uint64_t)__builtin_dwarf_cfa());                                              \
        return originals[which](state, b, c, d, e, f);                                             \
    }

LUA_HOOK(hook_resume, RESUME)
LUA_HOOK(hook_pcall, PCALL)
LUA_HOOK(hook_pcallk, PCALLK)
LUA_HOOK(hook_yield, YIELD)
LUA_HOOK(hook_yieldk, YIELDK)

/* With lua_pcallk, in Lua 5.2, lua_resume got a parameter before the number of arguments. Only a
 * call with a continuation can be left by a jump: the others catch it. */
static __attribute__((noinline)) int time_call(uint64_t state, uint64_t b, uint64_t c, uint64_t d,
                                               uint64_t e, uint64_t f, enum hooked which)
{
    struct call_site site = {
        .kind = which == RESUME ? CALL_RESUME : CALL_PCALL,
        .may_jump = which == PCALLK && f,
        .arguments = (int)(which == RESUME && originals[PCALLK] ? c : b),
        .state = state,
        .sp = (uint64_t)__builtin_dwarf_cfa(),
        .provider = provider.module.start,
    };
    note(state, site.sp);
    return timing_call(&site, originals[which], (uint64_t[]){b, c, d, e, f});
}

#define TIMED_HOOK(name, plain, which)                                                             \
    static int name(uint64_t state, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f)    \
    {                                                                                              \
        return timing_is_on() ? time_call(state, b, c, d, e, f, which)                             \
                              : plain(state, b, c, d, e, f);                                       \
    }

TIMED_HOOK(timed_resume, hook_resume, RESUME)
TIMED_HOOK(timed_pcall, hook_pcall, PCALL)
TIMED_HOOK(timed_pcallk, hook_pcallk, PCALLK)

static const struct {
    const char *name;
    api_function *hook, *timed;
} hooks[HOOKED_COUNT] = {
    [RESUME] = {"lua_resume", hook_resume, timed_resume},
    [PCALL] = {"lua_pcall", hook_pcall, timed_pcall},
    [PCALLK] = {"lua_pcallk", hook_pcallk, timed_pcallk},
    [YIELD] = {"lua_yield", hook_yield, hook_yield},
    [YIELDK] = {"lua_yieldk", hook_yieldk, hook_yieldk},
};

static bool has_provider(struct memory *memory)
{
    struct module now;
    return provider.module.start && module_describe(memory, provider.module.start, &now) &&
           now.fingerprint == provider.module.fingerprint;
}

static void consider_provider(struct memory *memory, const struct loaded_module *loaded)
{
    if (!api_export(memory, &loaded->module, hooks[RESUME].name))
        return;
    if (has_provider(memory)) {
        has_rival |= loaded->module.start != provider.module.start;
        return;
    }
    provider = *loaded;
    for (unsigned i = 0; i < HOOKED_COUNT; i++)
        originals[i] = (api_function *)api_export(memory, &loaded->module, hooks[i].name);
}

/* A slot that is not resolved yet is bound only if the loader would have chosen the same. Hints
 * can do without the slots of a Lua that was loaded late; timing would miss their calls for good.
 */
static bool would_resolve_to(const char *name, void *function)
{
    if (has_rival || !(provider.is_original || process.settings.time_calls))
        return false;
    void *global = next_global(name);
    return global ? global == function : !provider.is_original;
}

/* The slot may hold a hook of an earlier profile. */
static bool leads_to_provider(const struct import *import, enum hooked which)
{
    api_function *target = (api_function *)import->target;
    return import->is_lazy ? would_resolve_to(import->name, originals[which])
                           : target == originals[which] || target == hooks[which].hook ||
                                 target == hooks[which].timed;
}

static void *choose(const struct import *import, void *context)
{
    bool *times_any = context;
    for (unsigned i = 0; i < HOOKED_COUNT; i++) {
        if (!originals[i] || !module_symbol_is(import->name, hooks[i].name) ||
            !leads_to_provider(import, i))
            continue;
        api_function *hook = process.settings.time_calls ? hooks[i].timed : hooks[i].hook;
        *times_any |= hook != hooks[i].hook;
        return hook;
    }
    return NULL;
}

void hooks_bind_lua(struct memory *memory, const struct loaded_module *modules, uint32_t count)
{
    bool times_any = false;
    for (uint32_t i = 0; i < count; i++)
        consider_provider(memory, &modules[i]);
    if (!count || !has_provider(memory))
        return;
    const char *prefix = api_is_mangled(memory, &provider.module) ? "_Z" : "lua_";
    for (uint32_t i = 0; i < count; i++)
        imports_rewrite(memory, &modules[i], prefix, choose, &times_any);
    if (times_any) {
        timing_start(memory, &provider);
        calls_announce();
    }
}
