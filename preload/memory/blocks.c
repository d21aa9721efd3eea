#include "preload/memory/blocks.h"

#include "preload/walk/hash.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* An address has one cache line of slots in each of two tiers. Most programs fill only the first,
 * and so touch few pages. */
enum {
    WAYS = 8,
    FIRST_SLOTS = 2048,
    SLOTS = FIRST_SLOTS + (1 << 19),
    PROBES = 2 * WAYS,
    MOST_PER_HASH = 128, /* leaves room for as many threads that add at once */
    CLAIMED = 1,
};

static struct {
    _Atomic uint64_t addresses[SLOTS]; /* release after its block is written, acquire to read it */
    struct block blocks[SLOTS];
} * table;

static bool (*may_replace)(const struct block *block);

_Atomic uint8_t blocks_filter[1 << BLOCKS_FILTER_BITS];

void *blocks_map(uint64_t size)
{
    long address = syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1L, 0L);
    return address == -1 ? NULL : (void *)address;
}

bool blocks_start(bool (*is_stale)(const struct block *block))
{
    may_replace = is_stale;
    return table || (table = blocks_map(sizeof *table));
}

static uint32_t slot_of(uint64_t address, unsigned probe)
{
    uint32_t hash = (uint32_t)(hash_word(address, 0) >> 32);
    uint32_t place = probe < WAYS ? hash % FIRST_SLOTS : FIRST_SLOTS + hash % (SLOTS - FIRST_SLOTS);
    return place ^ probe % WAYS;
}

/* Makes the slot the caller's, if it still holds that address. */
static bool claim(uint32_t slot, uint64_t address)
{
    if (!atomic_compare_exchange_strong_explicit(&table->addresses[slot], &address, CLAIMED,
                                                 memory_order_acquire, memory_order_relaxed))
        return false;
    if (address)
        atomic_fetch_sub_explicit(blocks_counter(address), 1, memory_order_relaxed);
    return true;
}

bool blocks_add(uint64_t address, struct block block)
{
    if (atomic_load_explicit(blocks_counter(address), memory_order_relaxed) >= MOST_PER_HASH)
        return false;
    for (unsigned probe = 0; probe < PROBES; probe++) {
        uint32_t slot = slot_of(address, probe);
        uint64_t found = atomic_load_explicit(&table->addresses[slot], memory_order_acquire);
        if (found == CLAIMED || (found && !may_replace(&table->blocks[slot])) ||
            !claim(slot, found))
            continue;
        table->blocks[slot] = block;
        atomic_fetch_add_explicit(blocks_counter(address), 1, memory_order_relaxed);
        atomic_store_explicit(&table->addresses[slot], address, memory_order_release);
        return true;
    }
    return false;
}

/* SLOTS if there is none. */
static uint32_t find(uint64_t address)
{
    for (unsigned probe = 0;
         address > CLAIMED && blocks_may_hold((void *)address) && probe < PROBES; probe++) {
        uint32_t slot = slot_of(address, probe);
        if (atomic_load_explicit(&table->addresses[slot], memory_order_acquire) == address)
            return slot;
    }
    return SLOTS;
}

bool blocks_find(uint64_t address, struct block *block)
{
    uint32_t slot = find(address);
    if (slot < SLOTS)
        *block = table->blocks[slot];
    return slot < SLOTS;
}

bool blocks_take(uint64_t address, struct block *block)
{
    uint32_t slot = find(address);
    if (slot == SLOTS || !claim(slot, address))
        return false;
    *block = table->blocks[slot];
    atomic_store_explicit(&table->addresses[slot], 0, memory_order_release); /* with `claim` */
    return true;
}
