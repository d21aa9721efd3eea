/* Signal masks, as the host sees them. All async-signal-safe.
 *
 * A sample must never wait behind a mask, where sigwait or ppoll would find it. So the host's wish
 * to block the sampling signal is only noted, and carried out if a signal of its own arrives. A
 * host that handles that signal gets its wish at once, and the thread's timer is paused. */
#pragma once

#include "preload/signal/thread.h"

typedef int mask_setter(int how, const sigset_t *set, sigset_t *old);

/* sigprocmask or pthread_sigmask, by way of the C library's own. */
int masks_exchange(mask_setter *real, int how, const sigset_t *set, sigset_t *old);

/* For a thread that has come by its mask unseen. Returns the mask that it should have instead. */
uint64_t masks_settle(struct thread *thread, uint64_t mask);

/* The same, with the mask that the calling thread has now. */
void masks_settle_current(void);

/* Whether the host believes that the calling thread blocks the sampling signal, while it does not.
 */
bool masks_hide_signal(void);

/* sigaction, for a signal that is the host's alone. A handler that runs on the alternate stack is
 * made to block samples, for which that stack may have no room. */
int masks_exchange_action(int number, const struct sigaction *action, struct sigaction *old);

/* Does that to the handlers that were there before the library. */
void masks_widen_actions(void);
