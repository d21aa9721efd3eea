#include "preload/threads/masks.h"

#include "preload/loader/next.h"
#include "preload/signal/process.h"
#include "preload/signal/signals.h"
#include "preload/signal/timer.h"
#include "preload/wire/schedule.h"

/* The signals whose sa_mask has the sampling signal only because we added it. Relaxed. */
static _Atomic uint64_t widened;

/* A child of vfork, which has this thread's block, has unblocked the sampling signal for itself. */
static LIBC_THREAD_LOCAL pid_t unblocking_child;

/* A thread that starts before the library does is paused if it blocks the likely signal. */
static int watched_signal(void)
{
    int number = signals_sampling();
    return number ? number : SIGPROF;
}

/* The agent's events cannot be paused from here. */
static bool may_pretend(void)
{
    int number = signals_sampling();
    return number && (!signals_host_handles(number) ||
                      (number == EVENT_SIGNAL && process.settings.has_events));
}

/* Neither the kernel nor the C library lets these be blocked. */
static uint64_t blockable(uint64_t mask)
{
    return mask & ~(signals_bit(SIGKILL) | signals_bit(SIGSTOP) | libc_own_signals());
}

uint64_t masks_settle(struct thread *thread, uint64_t mask)
{
    uint64_t bit = signals_bit(watched_signal());
    if (!(mask & bit))
        return mask;
    if (!may_pretend()) {
        timer_pause(thread);
        return mask;
    }
    thread->pretended_with = blockable(mask & ~bit);
    thread->blocks_signal = true;
    return mask & ~bit;
}

void masks_settle_current(void)
{
    uint64_t mask = signals_mask(SIG_BLOCK, 0);
    if (current_thread && masks_settle(current_thread, mask) != mask)
        signals_mask(SIG_UNBLOCK, signals_bit(watched_signal()));
}

static uint64_t mask_after(int how, uint64_t before, uint64_t set)
{
    return how == SIG_BLOCK ? before | set : how == SIG_UNBLOCK ? before & ~set : set;
}

/* Where the signal is blocked in earnest already, as in a handler, the host is only saving and
 * restoring that. A child of vfork shares the thread's block but not its mask. */
static int block(struct thread *thread, mask_setter *real, int how, const sigset_t *set,
                 sigset_t *old)
{
    uint64_t bit = signals_bit(watched_signal()), before = signals_mask(SIG_BLOCK, 0);
    bool was_pretending = thread_pretends(thread, before);
    sigset_t narrower = *set;
    if (!(before & bit) && process_is_self() &&
        !(masks_settle(thread, mask_after(how, before, signals_of(set))) & bit))
        sigdelset(&narrower, watched_signal());
    int status = real(how, &narrower, old);
    if (status == 0 && old && was_pretending)
        signals_add(old, bit);
    return status;
}

int masks_exchange(mask_setter *real, int how, const sigset_t *set, sigset_t *old)
{
    struct thread *thread = current_thread;
    if (!thread || process.is_confined ||
        (set && how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK))
        return real(how, set, old);
    uint64_t bit = signals_bit(watched_signal()), wanted = set ? signals_of(set) : 0;
    if (wanted & bit && how != SIG_UNBLOCK)
        return block(thread, real, how, set, old);
    if (!thread->blocks_signal && !thread->is_paused)
        return real(how, set, old);

    uint64_t before = signals_mask(SIG_BLOCK, 0);
    uint64_t after = set ? mask_after(how, before, wanted) : before;
    bool was_pretending = thread_pretends(thread, before), is_self = !set || process_is_self();
    bool unblocks = set && (wanted & bit || how == SIG_SETMASK);
    if (unblocks && is_self)
        thread->blocks_signal = false;
    else if (unblocks)
        unblocking_child = getpid();
    else if (is_self && was_pretending)
        thread->pretended_with = blockable(after);
    int status = real(how, set, old);
    if (status == 0 && old && was_pretending)
        signals_add(old, bit);
    if (set && is_self && !(after & bit))
        timer_resume(thread);
    return status;
}

bool masks_hide_signal(void)
{
    const struct thread *thread = current_thread;
    if (!thread || !thread->blocks_signal || unblocking_child == getpid())
        return false;
    uint64_t mask = signals_mask(SIG_BLOCK, 0);
    return !(mask & signals_bit(watched_signal())) && thread_pretends(thread, mask);
}

static bool needs_widening(const struct sigaction *action)
{
    return action && action->sa_flags & SA_ONSTACK &&
           !(signals_of(&action->sa_mask) & signals_bit(signals_sampling()));
}

int masks_exchange_action(int number, const struct sigaction *action, struct sigaction *old)
{
    int sampling = signals_sampling();
    if (!sampling || number < 1 || number >= NSIG)
        return NEXT(sigaction)(number, action, old);
    struct sigaction wider;
    bool was_widened = atomic_load_explicit(&widened, memory_order_relaxed) & signals_bit(number);
    bool widens = needs_widening(action);
    if (widens) {
        wider = *action;
        sigaddset(&wider.sa_mask, sampling);
    }
    int status = NEXT(sigaction)(number, widens ? &wider : action, old);
    if (status == 0 && old && was_widened)
        sigdelset(&old->sa_mask, sampling);
    if (status == 0 && action && widens != was_widened && process_is_self())
        atomic_fetch_xor_explicit(&widened, signals_bit(number), memory_order_relaxed);
    return status;
}

void masks_widen_actions(void)
{
    for (int number = 1; number < NSIG; number++) {
        struct sigaction found, replaced;
        if (signals_owns(number) || NEXT(sigaction)(number, NULL, &found) != 0 ||
            !needs_widening(&found) || masks_exchange_action(number, &found, &replaced) != 0)
            continue;
        /* Another thread has got in between. */
        if (replaced.sa_handler != found.sa_handler)
            masks_exchange_action(number, &replaced, NULL);
    }
}
