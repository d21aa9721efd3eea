#include "preload/hooks/lua_states.h"

#include "preload/memory/allocation.h"
#include "preload/memory/visit.h"
#include "preload/memory/vms.h"
#include "preload/signal/process.h"

enum {
    CALLS_AFTER_FAILURE = 1000
};

/* Release after the layout is written, acquire before it is read. All writers write the same. */
static _Atomic bool has_layout;
static struct gc_layout layout;

static LIBC_THREAD_LOCAL uint16_t calls_to_skip;

static void notice(struct thread *thread, void *state)
{
    struct vm_heap heap;
    struct wire_labels labels;
    walk_reset(&thread->walk);
    if (!vms_find_heap(&thread->walk, (uint64_t)state, &heap, &labels) ||
        !vms_notice(thread->walk.memory, &heap, labels)) {
        calls_to_skip = CALLS_AFTER_FAILURE;
    } else if (!atomic_load_explicit(&has_layout, memory_order_acquire)) {
        layout = heap.layout;
        atomic_store_explicit(&has_layout, true, memory_order_release);
    }
}

void states_see_new(uint64_t state)
{
    if (state && allocation_is_on())
        visit(notice, (void *)state);
}

/* A service has its name only after its first calls, and may never allocate enough for a sample. So
 * the agent hears of a VM again and again, at ever longer intervals. */
void states_see_call(uint64_t state)
{
    if (!allocation_is_on() || (calls_to_skip && calls_to_skip--))
        return;
    struct vm *vm = atomic_load_explicit(&has_layout, memory_order_acquire)
                        ? vms_of_state(&layout, state)
                        : NULL;
    if (!vm || vm->program != process.program || __builtin_popcountll(++vm->calls) == 1)
        visit(notice, (void *)state);
}

void states_forget_layout(void)
{
    atomic_store_explicit(&has_layout, false, memory_order_relaxed);
}
