#include "preload/hooks/lua_timing.h"

#include "preload/loader/imports.h"
#include "preload/loader/next.h"
#include "preload/signal/process.h"
#include "preload/threads/threads.h"

#include <errno.h>
#include <setjmp.h>
#include <string.h>

enum {
    STATUS_YIELDED = 1, /* LUA_YIELD, in every version */
    OWN_FRAME_SIZE = 4096,
};

typedef void jump_function(jmp_buf target, int value);

enum jump {
    PLAIN,
    CHECKED,
    JUMP_COUNT
};

/* Written before any slot leads to the hook. */
static jump_function *real_jumps[JUMP_COUNT];

/* Of the profile that is timing; relaxed. Until then, calls are a calibrator's. */
static _Atomic uint32_t ticket;

bool timing_is_on(void)
{
    struct region *region = process_region();
    return region && process.program >> 32 == atomic_load_explicit(&ticket, memory_order_relaxed) &&
           !atomic_load_explicit(&region->stopped, memory_order_relaxed);
}

/* An injector leaves alone a thread that is nearly always asleep. Here it is at a safe point. */
static struct thread *adopt(void)
{
    int saved_errno = errno;
    threads_adopt_current();
    errno = saved_errno;
    return current_thread;
}

int timing_call(const struct call_site *site, api_function *function, const uint64_t arguments[5])
{
    struct thread *thread = current_thread || !process.attached ? current_thread : adopt();
    struct open_call open;
    bool is_timed = thread && calls_begin(thread, site, &open);
    int status =
        function(site->state, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4]);
    if (is_timed)
        calls_end(current_thread, &open,
                  !status                    ? CALL_RETURNED
                  : status == STATUS_YIELDED ? CALL_YIELDED
                                             : CALL_FAILED);
    return status;
}

static __attribute__((noinline)) bool can_read_jumps(void)
{
    jmp_buf here;
    return _setjmp(here) == 0 && (uint64_t)here - libc_jump_sp(here) < OWN_FRAME_SIZE;
}

#define JUMP_HOOK(name, which)                                                                     \
    static void name(jmp_buf target, int value)                                                    \
    {                                                                                              \
        struct thread *thread = current_thread;                                                    \
        if (thread && thread->calls.open_count)                                                    \
            calls_jump(thread, (uint64_t)__builtin_dwarf_cfa(), libc_jump_sp(target));             \
        real_jumps[which](target, value);                                                          \
    }

JUMP_HOOK(hook_plain, PLAIN)
JUMP_HOOK(hook_checked, CHECKED)

static void *choose(const struct import *import, void *context)
{
    static const struct {
        const char *name;
        jump_function *hook;
    } hooks[JUMP_COUNT] = {
        [PLAIN] = {"_longjmp", hook_plain}, [CHECKED] = {"__longjmp_chk", hook_checked}};
    (void)context;
    for (unsigned i = 0; i < JUMP_COUNT; i++) {
        if (strcmp(import->name, hooks[i].name) != 0)
            continue;
        if (!real_jumps[i])
            real_jumps[i] = (jump_function *)NEXT(dlsym)(RTLD_NEXT, import->name);
        void *target =
            import->is_lazy ? NEXT(dlsym)(RTLD_DEFAULT, import->name) : (void *)import->target;
        return target && target == (void *)real_jumps[i] ? hooks[i].hook : NULL;
    }
    return NULL;
}

void timing_start(struct memory *memory, const struct loaded_module *provider)
{
    if (can_read_jumps())
        imports_rewrite(memory, provider, "_", choose, NULL);
    atomic_store_explicit(&ticket, (uint32_t)(process.program >> 32), memory_order_relaxed);
}
