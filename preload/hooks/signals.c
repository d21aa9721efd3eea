/* Signal actions, masks and alternate stacks: the host sees what it set, and sampling goes on. */
#include "preload/signal/signals.h"
#include "preload/hooks/hooks.h"
#include "preload/loader/next.h"
#include "preload/signal/process.h"
#include "preload/threads/masks.h"
#include "preload/threads/threads.h"

#include <errno.h>

static bool is_shared(int number)
{
    return signals_owns(number) && process_is_self();
}

static int set_action(int number, const struct sigaction *action, struct sigaction *old)
{
    if (is_shared(number)) {
        signals_exchange(number, action, old);
        return 0;
    }
    int status = masks_exchange_action(number, action, old);
    if (status == 0 && old)
        signals_disguise(number, old);
    return status;
}

HOOK_ALIAS(sigaction, set_action);
HOOK_ALIAS(__sigaction, set_action);

static sighandler_t set_handler(int number, sighandler_t handler, unsigned flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = (int)flags}, old;
    if (handler == SIG_ERR) {
        errno = EINVAL;
        return SIG_ERR;
    }
    if (flags & SA_RESTART)
        sigaddset(&action.sa_mask, number);
    return set_action(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

static sighandler_t set_lasting(int number, sighandler_t handler)
{
    return signals_owns(number) ? set_handler(number, handler, SA_RESTART)
                                : NEXT(signal)(number, handler);
}

static sighandler_t set_once(int number, sighandler_t handler)
{
    __typeof__(&signal) next = next_address(NEXT_sysv_signal); /* musl has none */
    return next && !signals_owns(number) ? next(number, handler)
                                         : set_handler(number, handler, SA_RESETHAND | SA_NODEFER);
}

HOOK_ALIAS(signal, set_lasting);
HOOK_ALIAS(bsd_signal, set_lasting);
HOOK_ALIAS(ssignal, set_lasting);
HOOK_ALIAS(sysv_signal, set_once);
HOOK_ALIAS(__sysv_signal, set_once);

HOOK int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
    return masks_exchange(NEXT(sigprocmask), how, set, old);
}

HOOK int pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
    return masks_exchange(NEXT(pthread_sigmask), how, set, old);
}

HOOK sighandler_t sigset(int number, sighandler_t disposition)
{
    sigset_t one, before;
    struct sigaction held = {0};
    if (sigemptyset(&one) != 0 || sigaddset(&one, number) != 0)
        return SIG_ERR;
    bool holds = disposition == SIG_HOLD;
    sighandler_t old = !holds                                 ? set_handler(number, disposition, 0)
                       : set_action(number, NULL, &held) == 0 ? held.sa_handler
                                                              : SIG_ERR;
    if (old == SIG_ERR ||
        masks_exchange(NEXT(sigprocmask), holds ? SIG_BLOCK : SIG_UNBLOCK, &one, &before) != 0)
        return SIG_ERR;
    return sigismember(&before, number) ? SIG_HOLD : old;
}

HOOK int sigignore(int number)
{
    return set_handler(number, SIG_IGN, 0) == SIG_ERR ? -1 : 0;
}

HOOK int sigaltstack(const stack_t *stack, stack_t *old)
{
    struct thread *thread = current_thread;
    return thread && !process.is_confined && process_is_self()
               ? threads_exchange_stack(thread, stack, old)
               : NEXT(sigaltstack)(stack, old);
}
