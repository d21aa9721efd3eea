/* The hooks on Lua's API. They exist only in import slots, so a host that looks for Lua by name
 * never finds ours. They serve one Lua library in a process.
 *
 * Lua leaves a hook by longjmp, so a hook holds nothing: it notes a hint and ends in a tail call.
 * Only for --stall does it stay around a thread's outermost call, which no jump leaves.
 * `luasamp latency` may come at any time, so each asks whether to time its call. Memory and await
 * profiles bind other hooks. */
#include "preload/calibrate/puc/api.h"
#include "preload/hooks/entering.h"
#include "preload/hooks/hooks.h"
#include "preload/hooks/lua_states.h"
#include "preload/hooks/lua_timing.h"
#include "preload/loader/imports.h"
#include "preload/loader/next.h"
#include "preload/memory/births.h"
#include "preload/memory/wrappers.h"
#include "preload/signal/process.h"
#include "preload/signal/thread.h"

enum hooked {
    RESUME, /* these three enter Lua */
    PCALL,
    PCALLK,
    YIELD,
    YIELDK,
    NEW_STATE,
    NEW_PLAIN_STATE,
    GET_ALLOCATOR,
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

#define PARAMETERS uint64_t state, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f
#define ARGUMENTS state, b, c, d, e, f

/* Defines `name`, which makes the call for every kind of hook. Only a call with a continuation can
 * be left by a jump: the others catch it. */
#define CALL(name, which)                                                                          \
    static __attribute__((noinline)) int name##_as_entry(PARAMETERS)                               \
    {                                                                                              \
        uint64_t sp = (uint64_t)__builtin_dwarf_cfa();                                             \
        if (((which) == PCALLK && f) ||                                                            \
            !entering_call((which) == RESUME ? ENTRY_RESUME : ENTRY_PCALL, sp))                    \
            return originals[which](ARGUMENTS);                                                    \
        int status = originals[which](ARGUMENTS);                                                  \
        entering_return(sp, state);                                                                \
        return status;                                                                             \
    }                                                                                              \
    static inline int name(PARAMETERS)                                                             \
    {                                                                                              \
        return entering_may_count((uint64_t)__builtin_dwarf_cfa()) ? name##_as_entry(ARGUMENTS)    \
                                                                   : originals[which](ARGUMENTS);  \
    }

CALL(call_resume, RESUME)
CALL(call_pcall, PCALL)
CALL(call_pcallk, PCALLK)

static api_function *const calls[] = {
    [RESUME] = call_resume, [PCALL] = call_pcall, [PCALLK] = call_pcallk};

#define LUA_HOOK(name, function)                                                                   \
    static int name(PARAMETERS)                                                                    \
    {                                                                                              \
        note(state, (uint64_t)__builtin_dwarf_cfa());                                              \
        return function(ARGUMENTS);                                                                \
    }

LUA_HOOK(untimed_resume, call_resume)
LUA_HOOK(untimed_pcall, call_pcall)
LUA_HOOK(untimed_pcallk, call_pcallk)
LUA_HOOK(hook_yield, originals[YIELD])
LUA_HOOK(hook_yieldk, originals[YIELDK])

/* With lua_pcallk, in Lua 5.2, lua_resume got a parameter before the number of arguments. */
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
    return timing_call(&site, calls[which], (uint64_t[]){b, c, d, e, f});
}

#define TIMED_HOOK(name, untimed, which)                                                           \
    static __attribute__((noinline)) int name##_timed(PARAMETERS)                                  \
    {                                                                                              \
        return timing_is_on() ? time_call(ARGUMENTS, which) : untimed(ARGUMENTS);                  \
    }                                                                                              \
    static int name(PARAMETERS)                                                                    \
    {                                                                                              \
        return timing_is_wanted() ? name##_timed(ARGUMENTS) : untimed(ARGUMENTS);                  \
    }

TIMED_HOOK(hook_resume, untimed_resume, RESUME)
TIMED_HOOK(hook_pcall, untimed_pcall, PCALL)
TIMED_HOOK(hook_pcallk, untimed_pcallk, PCALLK)

#define WATCHING_HOOK(name, plain)                                                                 \
    static int name(uint64_t state, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f)    \
    {                                                                                              \
        states_see_call(state);                                                                    \
        return plain(state, b, c, d, e, f);                                                        \
    }

static inline int note_resume(PARAMETERS)
{
    if (process.settings.lists_coroutines && process_region())
        births_note_resume(state);
    return hook_resume(ARGUMENTS);
}

WATCHING_HOOK(watch_resume, note_resume)
WATCHING_HOOK(watch_pcall, hook_pcall)
WATCHING_HOOK(watch_pcallk, hook_pcallk)

static uint64_t call_for_pointer(enum hooked which, uint64_t a, uint64_t b, uint64_t c)
{
    return ((uint64_t(*)(uint64_t, uint64_t, uint64_t))(void *)originals[which])(a, b, c);
}

static uint64_t watch_new_state(uint64_t allocator, uint64_t data, uint64_t seed)
{
    uint64_t state = call_for_pointer(NEW_STATE, allocator, data, seed);
    states_see_new(state);
    return state;
}

static uint64_t watch_new_plain_state(void)
{
    uint64_t state = call_for_pointer(NEW_PLAIN_STATE, 0, 0, 0);
    states_see_new(state);
    return state;
}

/* A host may know its own states by their allocator. */
static uint64_t hide_wrapper(uint64_t state, uint64_t data)
{
    return wrappers_original(call_for_pointer(GET_ALLOCATOR, state, data, 0));
}

static const struct {
    const char *name;
    void *hook, *watching;
} hooks[HOOKED_COUNT] = {
    [RESUME] = {"lua_resume", hook_resume, watch_resume},
    [PCALL] = {"lua_pcall", hook_pcall, watch_pcall},
    [PCALLK] = {"lua_pcallk", hook_pcallk, watch_pcallk},
    [YIELD] = {"lua_yield", hook_yield, hook_yield},
    [YIELDK] = {"lua_yieldk", hook_yieldk, hook_yieldk},
    [NEW_STATE] = {"lua_newstate", .watching = watch_new_state},
    [NEW_PLAIN_STATE] = {"luaL_newstate", .watching = watch_new_plain_state},
    [GET_ALLOCATOR] = {"lua_getallocf", .watching = hide_wrapper},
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
    states_forget_layout();
    for (unsigned i = 0; i < HOOKED_COUNT; i++)
        originals[i] = (api_function *)api_export(memory, &loaded->module, hooks[i].name);
}

/* Hints can do without the unresolved slots of a Lua that was loaded late; the other hooks would
 * miss their calls. */
static bool binds_lazy_slots(void)
{
    return provider.is_original || process.settings.time_calls ||
           settings_wrap_allocators(&process.settings) || process.settings.stall_ms;
}

/* A slot that is not resolved yet is bound only if the loader would have chosen the same. */
static bool would_resolve_to(const char *name, void *function)
{
    if (has_rival || !binds_lazy_slots())
        return false;
    void *global = next_global(name);
    return global ? global == function : !provider.is_original;
}

/* The slot may hold a hook of an earlier profile. */
static bool leads_to_provider(const struct import *import, enum hooked which)
{
    void *target = (void *)import->target;
    return import->is_lazy ? would_resolve_to(import->name, originals[which])
                           : target && (target == originals[which] || target == hooks[which].hook ||
                                        target == hooks[which].watching);
}

struct binding {
    bool is_provider; /* its own buffers are to go through the wrapper */
    bool times_any, leaves_any;
};

static void *choose(const struct import *import, void *context)
{
    struct binding *binding = context;
    for (unsigned i = 0; i < HOOKED_COUNT; i++) {
        void *hook =
            settings_wrap_allocators(&process.settings) ? hooks[i].watching : hooks[i].hook;
        if (!hook || !originals[i] || (i == GET_ALLOCATOR && binding->is_provider) ||
            !module_symbol_is(import->name, hooks[i].name))
            continue;
        bool is_entry = i <= PCALLK, is_bound = leads_to_provider(import, i);
        binding->times_any |= is_entry && is_bound;
        binding->leaves_any |= is_entry && import->is_lazy && !binds_lazy_slots() &&
                               import->target != (uint64_t)originals[i];
        return is_bound ? hook : NULL;
    }
    return NULL;
}

void hooks_bind_lua(struct memory *memory, const struct loaded_module *modules, uint32_t count)
{
    struct binding binding = {0};
    for (uint32_t i = 0; i < count; i++)
        consider_provider(memory, &modules[i]);
    if (!count || !has_provider(memory))
        return;
    const char *prefix = api_is_mangled(memory, &provider.module) ? "_Z" : "lua";
    for (uint32_t i = 0; i < count; i++) {
        binding.is_provider = modules[i].module.start == provider.module.start;
        imports_rewrite(memory, &modules[i], prefix, choose, &binding);
    }
    if (binding.leaves_any)
        atomic_fetch_or_explicit(&subscribers_member.hooks, FEED_UNHOOKED, memory_order_relaxed);
    if (binding.times_any) {
        timing_start(memory, &provider);
        calls_announce();
    }
}
