#include "preload/threads/threads.h"

#include "preload/loader/next.h"
#include "preload/signal/process.h"
#include "preload/signal/signals.h"
#include "preload/signal/timer.h"
#include "preload/threads/masks.h"

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum {
    SIGNAL_FRAME_GUESS = 4096, /* where the kernel does not say */
    HANDLER_ENTRY_ROOM = 768,  /* what our handler uses before it moves to its own stack */
    AUXV_MINSIGSTKSZ = 51,
};

/* A block's state. Every access is sequentially consistent: a thread that becomes LIVE and then
 * finds sampling off is sure to be found by the threads_arm_all that follows. */
enum {
    FREE,
    RESERVED,
    LIVE,
};

struct thread *_Atomic threads_blocks;
_Atomic bool threads_declined;
static _Atomic int free_count;
static pthread_key_t exit_key;
static bool has_exit_key;

/* An injector adopts any thread that has no timer, wherever that is outside this library: also on
 * its way to its own adoption, or past its release. Nothing would take a second timer away. */
static LIBC_THREAD_LOCAL volatile bool was_adopted;

static struct thread *map_block(void)
{
    size_t guard = arch_page_size(), size = guard + THREAD_STACK_SIZE + sizeof(struct thread);
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    mprotect(memory, guard, PROT_NONE);
    struct thread *thread = (struct thread *)(memory + guard + THREAD_STACK_SIZE);
    thread->state = RESERVED;
    thread->timer = THREAD_NO_TIMER;
    thread->next = threads_blocks;
    while (!atomic_compare_exchange_weak(&threads_blocks, &thread->next, thread))
        continue;
    return thread;
}

struct thread *threads_reserve(void)
{
    for (struct thread *thread = threads_blocks; thread && free_count > 0; thread = thread->next) {
        int expected = FREE;
        if (thread->state == FREE &&
            atomic_compare_exchange_strong(&thread->state, &expected, RESERVED)) {
            free_count--;
            return thread;
        }
    }
    return map_block();
}

void threads_release(struct thread *thread)
{
    thread->busy = thread->blocks_signal = thread->is_paused = false;
    thread->pretended_with = 0;
    thread->carried = 0;
    thread->entries = (struct entries){0};
    thread->back_off = (struct back_off){0};
    thread->refused_stack = (stack_t){0};
    memset(thread->walk.hints, 0, sizeof thread->walk.hints);
    thread->state = FREE;
    free_count++;
}

static int set_stack(const stack_t *stack, stack_t *old)
{
    return (int)syscall(SYS_sigaltstack, stack, old);
}

/* Puts ours in place unless the host has one that a signal frame fits on. */
static void provide_stack(struct thread *thread)
{
    stack_t found, ours = {.ss_sp = thread_stack(thread), .ss_size = THREAD_STACK_SIZE};
    size_t frame = getauxval(AUXV_MINSIGSTKSZ);
    if (set_stack(NULL, &found) != 0 ||
        found.ss_size >= (frame ? frame : SIGNAL_FRAME_GUESS) + HANDLER_ENTRY_ROOM)
        return;
    thread->refused_stack = found;
    set_stack(&ours, NULL);
}

int threads_exchange_stack(struct thread *thread, const stack_t *stack, stack_t *old)
{
    uint64_t mask = signals_mask(SIG_BLOCK, ~SIGNALS_FAULTS);
    stack_t before;
    int status = NEXT(sigaltstack)(stack, &before);
    if (status == 0 && old)
        *old = before.ss_sp == thread_stack(thread) ? thread->refused_stack : before;
    if (status == 0 && stack)
        provide_stack(thread);
    signals_mask(SIG_SETMASK, mask);
    return status;
}

static void on_thread_exit(void *argument)
{
    static const stack_t none = {.ss_flags = SS_DISABLE};
    struct thread *thread = argument;
    stack_t found;
    thread->state = RESERVED;
    bool keeps_block = process.is_confined || !process_is_self();
    if (!keeps_block)
        timer_disarm(thread);
    current_thread = NULL;
    atomic_signal_fence(memory_order_seq_cst);
    if (!keeps_block) {
        schedule_finish(&thread->schedule);
        entries_release(&thread->entries);
    }
    /* A thread that ends inside a handler on our stack keeps it too. */
    if (keeps_block || set_stack(NULL, &found) != 0 ||
        (found.ss_sp == thread_stack(thread) && set_stack(&none, NULL) != 0))
        return;
    threads_release(thread);
}

static void create_exit_key(void)
{
    has_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
}

static void arm(struct thread *thread)
{
    timer_arm(thread);
    if (thread->is_paused)
        timer_pause(thread);
    if (!process_region())
        timer_disarm(thread);
}

static void adopt(struct thread *thread, bool settles_mask)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    was_adopted = true;
    pthread_once(&once, create_exit_key);
    if (!has_exit_key || process.is_confined || pthread_setspecific(exit_key, thread) != 0) {
        threads_release(thread);
        return;
    }
    thread->tid = (pid_t)syscall(SYS_gettid);
    provide_stack(thread);
    current_thread = thread;
    if (settles_mask)
        masks_settle_current();
    thread->state = LIVE;
    atomic_thread_fence(memory_order_seq_cst); /* with the one in threads_arm_all */
    if (process_region())
        arm(thread);
}

void threads_adopt(struct thread *thread)
{
    if (!was_adopted) {
        adopt(thread, true);
        return;
    }
    if (current_thread && thread->blocks_signal) {
        current_thread->pretended_with = thread->pretended_with;
        current_thread->blocks_signal = true;
    }
    threads_release(thread);
}

bool threads_adopt_current(void)
{
    struct thread *thread = was_adopted ? NULL : threads_reserve();
    if (thread)
        adopt(thread, false);
    return current_thread;
}

/* A hook may be called after vfork. */
__attribute__((cold)) struct thread *threads_adopt_late(bool may_allocate)
{
    int saved_errno = errno;
    if (process.attached && (may_allocate || !threads_adoption_allocates()) && process_is_self())
        threads_adopt_current();
    errno = saved_errno;
    return current_thread;
}

bool threads_is_live(const struct thread *thread)
{
    return thread->state == LIVE;
}

bool threads_adoption_allocates(void)
{
    return !has_exit_key || libc_key_allocates(exit_key);
}

void threads_arm_all(void)
{
    atomic_thread_fence(memory_order_seq_cst);
    for (struct thread *thread = threads_blocks; thread; thread = thread->next)
        if (threads_is_live(thread))
            arm(thread);
}

void threads_disarm_all(void)
{
    for (struct thread *thread = threads_blocks; thread; thread = thread->next)
        timer_disarm(thread);
}

void threads_after_fork(void)
{
    free_count = 0;
    for (struct thread *thread = threads_blocks; thread; thread = thread->next) {
        if (thread->state == FREE) {
            free_count++;
            continue;
        }
        timer_forget(thread);
        if (thread != current_thread)
            threads_release(thread);
    }
    if (current_thread) {
        current_thread->tid = (pid_t)syscall(SYS_gettid);
        current_thread->carried = 0;
    }
}
