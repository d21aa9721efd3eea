#include "preload/signal/process.h"

#include "preload/signal/thread.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PATIENCE (3 * SECOND)

struct process process;
LIBC_THREAD_LOCAL struct thread *current_thread;

bool process_is_self(void)
{
    return process.is_confined || !process.pid || getpid() == process.pid;
}

void process_leave(void)
{
    struct region *region = atomic_exchange_explicit(&process.region, NULL, memory_order_acq_rel);
    if (region)
        syscall(SYS_mmap, region, sizeof *region, PROT_READ | PROT_WRITE,
                MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1L, 0L);
}

/* A count, not a time: the agent's clock may be in another time namespace. */
bool process_is_orphaned(struct region *region, uint64_t now_ns)
{
    uint32_t beat = atomic_load_explicit(&region->heartbeat, memory_order_relaxed);
    if (beat == atomic_load_explicit(&process.heartbeat, memory_order_acquire))
        return now_ns >
               atomic_load_explicit(&process.heartbeat_ns, memory_order_relaxed) + PATIENCE;
    atomic_store_explicit(&process.heartbeat_ns, now_ns, memory_order_relaxed);
    atomic_store_explicit(&process.heartbeat, beat, memory_order_release); /* with the load above */
    return false;
}

void process_wake_agent(struct region *region)
{
    syscall(SYS_futex, &region->flush_wanted, FUTEX_WAKE, 1);
}

void process_ask_agent(struct region *region, _Atomic uint32_t *asked, _Atomic uint32_t *answered,
                       uint64_t patience_ns)
{
    const struct timespec moment = clock_timespec(10 * MILLISECOND);
    uint64_t now = clock_now(), deadline = now + patience_ns;
    if (process_is_orphaned(region, now))
        return;
    uint32_t wanted = atomic_fetch_add(asked, 1) + 1;
    for (; now < deadline && process_region() && !region->stopped; now = clock_now()) {
        uint32_t done = *answered;
        if ((int32_t)(done - wanted) >= 0)
            break;
        process_wake_agent(region);
        syscall(SYS_futex, answered, FUTEX_WAIT, done, &moment);
    }
}
