#include "preload/signal/runtimes.h"

#include "preload/signal/process.h"
#include "preload/walk/walker.h"

#include <string.h>

struct slot {
    const struct walker *_Atomic walker; /* release after its facts are written, acquire to use */
    uint64_t fingerprint;
    _Atomic uint64_t start; /* where it was last seen; relaxed, and checked on every use */
};

static struct slot slots[WALK_MAX_RUNTIMES];
static _Atomic unsigned count; /* release after a slot is filled, acquire before it is read */
static atomic_flag busy = ATOMIC_FLAG_INIT;

/* Private copies: a process with fewer rights may share the region. */
static struct facts copies[WALK_MAX_RUNTIMES];

/* Facts with a problem may be followed by better ones. No walk reads those that are replaced. */
static void adopt(const struct module *module, const struct facts *facts)
{
    unsigned used = atomic_load_explicit(&count, memory_order_relaxed), at = 0;
    while (at < used && slots[at].fingerprint != module->fingerprint)
        at++;
    if (at == WALK_MAX_RUNTIMES)
        return;
    struct slot *slot = &slots[at];
    struct region *region = process_region();
    atomic_store_explicit(&slot->start, module->start, memory_order_relaxed);
    if (at < used && atomic_load_explicit(&slot->walker, memory_order_relaxed) != &failing_walker)
        return;
    if (facts)
        memcpy(&copies[at], facts, sizeof *facts);
    else if (!region || !region_facts(region, module->fingerprint, &copies[at]))
        return;
    const struct walker *walker = walker_for(&copies[at]);
    if (!walker)
        return;
    atomic_store_explicit(&slot->walker, walker, memory_order_release);
    if (at == used) {
        slot->fingerprint = module->fingerprint;
        atomic_store_explicit(&count, used + 1, memory_order_release);
    }
}

bool runtimes_notice(const struct module *module, const struct facts *facts)
{
    if (atomic_flag_test_and_set_explicit(&busy, memory_order_acquire))
        return false;
    adopt(module, facts);
    atomic_flag_clear_explicit(&busy, memory_order_release); /* with the acquire above */
    return true;
}

unsigned runtimes_list(struct memory *memory, struct runtime list[WALK_MAX_RUNTIMES])
{
    unsigned listed = 0, used = atomic_load_explicit(&count, memory_order_acquire);
    for (unsigned i = 0; i < used; i++) {
        uint64_t start = atomic_load_explicit(&slots[i].start, memory_order_relaxed);
        const struct module *module = module_find(memory, start);
        if (module && module->fingerprint == slots[i].fingerprint)
            list[listed++] =
                (struct runtime){atomic_load_explicit(&slots[i].walker, memory_order_acquire),
                                 &copies[i], *module, i};
    }
    return listed;
}

void runtimes_forget(void)
{
    atomic_store_explicit(&count, 0, memory_order_relaxed);
}

void runtimes_after_fork(void)
{
    atomic_flag_clear_explicit(&busy, memory_order_relaxed);
}
