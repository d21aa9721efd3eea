#include "preload/threads/inherited_signals.h"

#include "preload/signal/process.h"
#include "preload/signal/signals.h"
#include "preload/threads/masks.h"
#include "preload/threads/threads.h"

#include <errno.h>

/* A child of vfork has signal actions of its own. */
static bool is_only_thread(void)
{
    for (const struct thread *thread = threads_blocks; thread; thread = thread->next)
        if (thread != current_thread && threads_is_live(thread))
            return !process_is_self();
    return true;
}

struct inherited_signals inherited_signals_begin(bool is_brief)
{
    struct inherited_signals inherited = {0};
    if (!signals_sampling() || process.is_confined)
        return inherited;
    uint64_t sampling = signals_bit(signals_sampling());
    if (masks_hide_signal()) {
        inherited.blocked = sampling;
        signals_mask(SIG_BLOCK, sampling);
    }
    /* Another thread may be in a sample, which needs the fault handlers. */
    uint64_t ignored = signals_host_ignores();
    if (ignored && !is_only_thread())
        ignored &= is_brief ? sampling : 0;
    inherited.ignored = signals_ignore(ignored);
    return inherited;
}

void inherited_signals_end(struct inherited_signals inherited)
{
    int saved_errno = errno;
    signals_heed(inherited.ignored);
    /* A timer whose signal was ignored may never fire again. */
    if (inherited.ignored & ~SIGNALS_FAULTS && process_region() && process_is_self())
        threads_arm_all();
    if (inherited.blocked)
        signals_mask(SIG_UNBLOCK, inherited.blocked);
    errno = saved_errno;
}
