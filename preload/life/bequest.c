#include "preload/life/bequest.h"

#include "preload/life/masks.h"
#include "preload/life/threads.h"
#include "preload/signal/process.h"
#include "preload/signal/signals.h"

#include <errno.h>

/* A child of vfork has signal actions of its own. */
static bool is_only_thread(void)
{
    for (const struct thread *thread = threads_blocks; thread; thread = thread->next)
        if (thread != current_thread && threads_is_live(thread))
            return !process_is_self();
    return true;
}

struct bequest bequest_begin(bool is_brief)
{
    struct bequest bequest = {0};
    if (!signals_sampling() || process.is_confined)
        return bequest;
    uint64_t sampling = signals_bit(signals_sampling());
    if (masks_hide_signal()) {
        bequest.blocked = sampling;
        signals_mask(SIG_BLOCK, sampling);
    }
    /* Another thread may be in a sample, which needs the fault handlers. */
    uint64_t ignored = signals_host_ignores();
    if (ignored && !is_only_thread())
        ignored &= is_brief ? sampling : 0;
    bequest.ignored = signals_ignore(ignored);
    return bequest;
}

void bequest_end(struct bequest bequest)
{
    int saved_errno = errno;
    signals_heed(bequest.ignored);
    /* A timer whose signal was ignored may never fire again. */
    if (bequest.ignored & ~SIGNALS_FAULTS && process_region() && process_is_self())
        threads_arm_all();
    if (bequest.blocked)
        signals_mask(SIG_UNBLOCK, bequest.blocked);
    errno = saved_errno;
}
