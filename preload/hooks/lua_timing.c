#include "preload/hooks/lua_timing.h"

#include "preload/loader/imports.h"
#include "preload/signal/process.h"
#include "preload/threads/threads.h"

#include <setjmp.h>

enum {
    STATUS_YIELDED = 1, /* LUA_YIELD, in every version */
    OWN_FRAME_SIZE = 4096,
};

typedef void jump_function(jmp_buf target, int value);

enum jump {
    PLAIN,
    CHECKED,
};

static jump_function hook_plain, hook_checked;
static struct import_hook jumps[] = {[PLAIN] = {.name = "_longjmp", .hook = hook_plain},
                                     [CHECKED] = {.name = "__longjmp_chk", .hook = hook_checked},
                                     {0}};

/* Of the profile that may time; relaxed. Until then, calls are a calibrator's. */
static _Atomic uint32_t ticket;

bool timing_is_on(void)
{
    return process_is_profiled() &&
           process.program >> 32 == atomic_load_explicit(&ticket, memory_order_relaxed);
}

int timing_call(const struct call_site *site, api_function *function, const uint64_t arguments[5])
{
    struct thread *thread = threads_current_or_adopt(true);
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
        ((jump_function *)jumps[which].next)(target, value);                                       \
    }

JUMP_HOOK(hook_plain, PLAIN)
JUMP_HOOK(hook_checked, CHECKED)

void timing_start(struct memory *memory, const struct loaded_module *provider)
{
    if (can_read_jumps())
        imports_hook(memory, provider, jumps);
    atomic_store_explicit(&ticket, (uint32_t)(process.program >> 32), memory_order_relaxed);
}
