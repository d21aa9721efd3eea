#include "preload/memory/visit.h"

#include "preload/arch/self.h"
#include "preload/signal/process.h"
#include "preload/signal/sampler.h"
#include "preload/signal/signals.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

bool (*visit_adopt)(void);

struct errand {
    struct thread *thread;
    visit_function *function;
    void *context;
    bool is_guarded;
};

static void run(void *argument)
{
    const struct errand *errand = argument;
    sampler_prepare(errand->thread, errand->is_guarded);
    errand->function(errand->thread, errand->context);
}

/* In a handler on the host's alternate stack, a fault would start at the top of that again. */
static bool can_guard(struct thread *thread, uint64_t mask)
{
    stack_t stack;
    return !(mask & SIGNALS_FAULTS) && syscall(SYS_sigaltstack, NULL, &stack) == 0 &&
           (!(stack.ss_flags & SS_ONSTACK) || stack.ss_sp == thread_stack(thread)) &&
           signals_guard_is_ours();
}

/* A host's handler must not find the thread on our stack: it may jump out, or scan the stack. */
bool visit(visit_function *function, void *context)
{
    int saved_errno = errno;
    if (!current_thread && visit_adopt && process_region())
        visit_adopt();
    errno = saved_errno;
    struct thread *thread = current_thread;
    if (!thread || thread->busy || process.is_confined)
        return false;
    uint64_t mask = signals_mask(SIG_BLOCK, ~SIGNALS_FAULTS);
    bool is_welcome = process_is_self() && !process.is_confined;
    if (is_welcome) {
        struct errand errand = {thread, function, context, can_guard(thread, mask)};
        thread->busy = true;
        cpu_capture(thread->walk.registers.value);
        thread->walk.registers.known = CPU_ALL_KNOWN;
        sampler_call(thread, run, &errand);
        thread->busy = false;
    }
    signals_mask(SIG_SETMASK, mask);
    errno = saved_errno;
    return is_welcome;
}

uint32_t visit_walk(struct walk *walk)
{
    uint32_t own = 0;
    walk_reset(walk);
    walk_native(walk);
    while (own < walk->native_count && walk->native[own].module == walk->native->module)
        walk->native[own++].flags |= NATIVE_OWN;
    walk_scripts(walk);
    return own;
}
