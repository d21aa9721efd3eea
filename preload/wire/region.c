#include "preload/wire/region.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static char *map(void *address, size_t size, int protection, int flags, int fd)
{
    return (char *)syscall(SYS_mmap, address, size, protection, flags | (address ? MAP_FIXED : 0),
                           (long)fd, 0L);
}

struct region *region_map(int fd, size_t size, struct region *address)
{
    const int blank = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, usable = PROT_READ | PROT_WRITE;
    size_t missing = sizeof *address - size;
    if (size < REGION_LEAST_SIZE || size > sizeof *address || missing % RING_SIZE)
        return NULL;
    /* The file goes over the whole, since its end need not be that of a page. */
    char *start = missing ? map(address, sizeof *address, usable, blank, -1) : (char *)address;
    if (start != MAP_FAILED)
        start = map(start, size, usable, MAP_SHARED, fd);
    return start == MAP_FAILED ? NULL : (struct region *)start;
}

bool region_append(struct region *region, uint32_t cpu, const struct record *record,
                   struct ring_sequel *sequel)
{
    uint32_t rings = REGION_RINGS - region->rings_missing % REGION_RINGS;
    for (uint32_t tried = 0; tried < rings; tried++) {
        uint32_t index = (cpu + tried) % rings;
        /* Relaxed: the release in ring_append publishes it along with the record. */
        uint32_t used = atomic_load_explicit(&region->rings_used, memory_order_relaxed);
        for (unsigned tries = 0; used <= index && tries < REGION_RINGS; tries++)
            if (atomic_compare_exchange_strong_explicit(&region->rings_used, &used, index + 1,
                                                        memory_order_relaxed, memory_order_relaxed))
                break;
        if (ring_append(&region->rings[index], region->bytes[index], record, sequel))
            return true;
    }
    return false;
}

bool region_publish(struct region *region, const struct facts *facts)
{
    uint32_t index = atomic_fetch_add_explicit(&region->facts_claimed, 1, memory_order_relaxed);
    if (index >= REGION_FACTS)
        return false;
    memcpy(&region->facts[index], facts, sizeof *facts);
    /* Both pair with acquires: in region_facts, and in whoever watches for changes. */
    atomic_store_explicit(&region->facts_for[index], facts->module, memory_order_release);
    atomic_fetch_add_explicit(&region->facts_changes, 1, memory_order_release);
    return true;
}

bool region_facts(struct region *region, uint64_t fingerprint, struct facts *out)
{
    for (unsigned i = REGION_FACTS; i-- > 0;) {
        if (atomic_load_explicit(&region->facts_for[i], memory_order_acquire) != fingerprint)
            continue;
        if (out) {
            memcpy(out, &region->facts[i], sizeof *out);
            out->module = fingerprint;
            out->version[sizeof out->version - 1] = out->problem[sizeof out->problem - 1] = '\0';
        }
        return true;
    }
    return false;
}
