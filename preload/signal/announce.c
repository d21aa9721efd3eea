#include "preload/signal/announce.h"

#include "preload/signal/emit.h"
#include "preload/signal/process.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PATIENCE (500 * MILLISECOND)

static bool send(const struct thread *thread, bool wants_event)
{
    struct sample sample = {
        .record = {.size = sizeof sample, .type = RECORD_SAMPLE},
        .time_ns = clock_now(),
        .tid = (uint32_t)atomic_load_explicit(&thread->tid, memory_order_relaxed),
        .flags = wants_event ? SAMPLE_WANTS_EVENT : 0,
    };
    return emit_record(&sample.record);
}

static void wake_agent(struct region *region)
{
    syscall(SYS_futex, &region->flush_wanted, FUTEX_WAKE, 1);
}

/* A paused thread has the signal blocked. It asks with its first sample instead. */
void announce_thread(const struct thread *thread)
{
    struct region *region = process_region();
    bool wants_event = atomic_load_explicit(&thread->schedule.wants_event, memory_order_relaxed) &&
                       !thread->is_paused;
    if (region && send(thread, wants_event) && wants_event &&
        atomic_exchange_explicit(&region->schedule.is_listening, false, memory_order_relaxed))
        wake_agent(region);
}

void announce_no_events(struct thread *thread)
{
    struct region *region = process_region();
    uint64_t now = clock_now(), deadline = now + PATIENCE;
    if (!atomic_exchange_explicit(&thread->schedule.wants_event, false, memory_order_relaxed) ||
        !region || process.is_confined || !send(thread, false) || process_is_orphaned(region, now))
        return;
    uint32_t wanted = atomic_fetch_add(&region->schedule.asked, 1) + 1;
    for (; now < deadline && !region->stopped; now = clock_now()) {
        uint32_t answered = region->schedule.answered;
        if ((int32_t)(answered - wanted) >= 0)
            break;
        struct timespec moment = clock_timespec(10 * MILLISECOND);
        wake_agent(region);
        syscall(SYS_futex, &region->schedule.answered, FUTEX_WAIT, answered, &moment);
    }
}
