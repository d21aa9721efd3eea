#include "preload/signal/entries.h"

#include "preload/signal/emit.h"
#include "preload/signal/process.h"
#include "preload/signal/thread.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* The start of a stall, and the thread's usage there, are right to one such part of the limit.
     */
    LIMIT_PARTS = 10,
    WHOLE_SHARE = 256,
};

#define STORE(place, value) atomic_store_explicit(&(place), value, memory_order_relaxed)

static struct entry_slot *claim_slot(void)
{
    struct region *region = process_region();
    for (uint32_t i = 0; region && i < ENTRY_SLOTS; i++) {
        uint64_t none = 0;
        if (region->entries[i].program ||
            !atomic_compare_exchange_strong(&region->entries[i].program, &none, process.program))
            continue;
        uint32_t used = region->entries_used;
        for (unsigned tries = 0; used <= i && tries < ENTRY_SLOTS; tries++)
            if (atomic_compare_exchange_strong(&region->entries_used, &used, i + 1))
                break;
        return &region->entries[i];
    }
    return NULL;
}

/* For a new thread, a forked one, or a new profile. */
static __attribute__((cold, noinline)) void join(struct thread *thread)
{
    struct entries *entries = &thread->entries;
    entries->limit_ns = process.settings.stall_ms * MILLISECOND;
    bool is_coarse = process.tick_ns * LIMIT_PARTS <= entries->limit_ns;
    entries->clock = is_coarse ? CLOCK_MONOTONIC_COARSE : CLOCK_MONOTONIC;
    entries->doubt_ns = is_coarse ? process.tick_ns : 0;
    entries->lag_ns = entries->doubt_ns / 2;
    entries->read_ns = entries->reading_due_ns = 0;
    entries->program = process.program;
    if (!(entries->slot = claim_slot())) {
        entries->slot = &entries->spare;
        emit_warning("more than 1024 threads enter script code: the stalls of the others are "
                     "reported only when they end, and without blocked stacks");
    }
    STORE(entries->slot->tid, (uint32_t)thread->tid);
}

/* Returns the time, which is exact. */
static __attribute__((noinline)) uint64_t read_usage(struct entries *entries, uint64_t clock_ns)
{
    int saved_errno = errno;
    uint64_t cpu_before = entries->usage.cpu_ns;
    if (!calls_read_usage(&entries->usage))
        entries->usage = (struct call_usage){.cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID)};
    uint64_t now = clock_now();
    uint64_t share =
        WHOLE_SHARE * (entries->usage.cpu_ns - cpu_before) / (now - entries->read_ns + 1);
    entries->busy_share = share < WHOLE_SHARE ? (uint32_t)share : WHOLE_SHARE;
    if (now - clock_ns < 2 * entries->doubt_ns)
        entries->lag_ns = (3 * entries->lag_ns + now - clock_ns) / 4;
    entries->read_ns = now;
    entries->reading_due_ns = clock_ns + entries->limit_ns / LIMIT_PARTS;
    errno = saved_errno;
    return now;
}

void entries_begin(struct thread *thread, enum entry_kind kind, uint64_t sp)
{
    struct entries *entries = &thread->entries;
    if (entries->program != process.program)
        join(thread);
    uint64_t now = clock_read(entries->clock);
    now = now < entries->reading_due_ns ? now + entries->lag_ns : read_usage(entries, now);
    uint64_t age = now > entries->read_ns ? now - entries->read_ns : 0;
    entries->began_ns = entries->read_ns + age;
    entries->began_cpu_ns = entries->usage.cpu_ns + age * entries->busy_share / WHOLE_SHARE;
    entries->serial += entries->serial == UINT32_MAX ? 2 : 1;
    entries->open = entries->serial;
    struct entry_slot *slot = entries->slot;
    atomic_thread_fence(memory_order_release); /* the last entry is seen to end before these */
    STORE(slot->serial, entries->serial);
    STORE(slot->kind, kind);
    STORE(slot->sp, sp);
    STORE(slot->cpu_ns, entries->began_cpu_ns);
    atomic_store_explicit(&slot->began_ns, entries->began_ns, memory_order_release);
}

/* After a fork the slot is the parent's. */
static void close_entry(struct entries *entries)
{
    entries->open = 0;
    entries->began_ns = 0;
    if (entries->program == process.program)
        atomic_store_explicit(&entries->slot->began_ns, 0, memory_order_release);
}

bool entries_end_if_short(struct entries *entries)
{
    if (!entries->began_ns)
        return true;
    if (clock_read(entries->clock) + 2 * entries->doubt_ns > entries->began_ns + entries->limit_ns)
        return false;
    close_entry(entries);
    return true;
}

void entries_report(struct thread *thread, struct stall_record *record)
{
    struct entries *entries = &thread->entries;
    struct call_usage now = {.cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID),
                             .blocks = UINT32_MAX, /* not known to be none */
                             .preemptions = UINT32_MAX};
    int saved_errno = errno;
    calls_read_usage(&now);
    record->record = (struct record){.size = sizeof *record, .type = RECORD_STALL};
    record->began_ns = entries->began_ns;
    record->running_ns =
        now.cpu_ns > entries->began_cpu_ns ? now.cpu_ns - entries->began_cpu_ns : 0;
    record->blocks = now.blocks - entries->usage.blocks;
    record->preemptions = now.preemptions - entries->usage.preemptions;
    record->tid = (uint32_t)thread->tid;
    record->serial = entries->serial;
    record->kind = (uint8_t)entries->slot->kind;
    syscall(SYS_prctl, PR_GET_NAME, record->thread);
    if (entries->program == process.program && !emit_record(&record->record))
        emit_warning("a stall was lost, since luasamp could not keep up");
    close_entry(entries);
    errno = saved_errno;
}

void entries_release(struct entries *entries)
{
    if (entries->slot && entries->program == process.program) {
        close_entry(entries);
        STORE(entries->slot->program, 0);
    }
    *entries = (struct entries){0};
}
