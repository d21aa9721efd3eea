#include "agent/os/memory.h"

#include "agent/os/habits.h"
#include "agent/os/transfer.h"
#include "collapse/base/alloc.h"
#include "collapse/base/buffer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

enum {
    BLOCK = 1024,
    STORE_BLOCKS = 4096,
    STORE_SLOTS = 2 * STORE_BLOCKS,
    MAX_STACK_BLOCKS = 256,
    LONGEST_BRIDGE = 3 * BLOCK, /* less than a page, so it is mapped if both its sides are */
    MAX_PIECES = 1024,          /* of one system call */
};

/* Copies of blocks, in the order they were read, with a hash index. */
struct store {
    uint32_t count;
    uint16_t slots[STORE_SLOTS]; /* 1 + a block's number, or 0 */
    struct {
        uint64_t address;
        uint16_t slot;
        bool is_used;
    } blocks[STORE_BLOCKS];
    uint8_t bytes[STORE_BLOCKS][BLOCK];
};

struct range {
    uint64_t start, end;
};

struct memory {
    pid_t id;
    struct process *owner;
    bool in_snapshot, is_sealed, keeps_habits;
    uint64_t reads, last_reads[MEMORY_LAST_READS];
    struct range stack;
    struct habits habits; /* off the stack */
    uint64_t overlay_address;
    struct buffer overlay;
    memory_copy_finder *find_copy;
    void *copy;
    struct range *constants;
    size_t constant_count, constant_capacity;
    struct store constant, snapshot;
};

struct memory *memory_open(pid_t id, struct process *owner)
{
    struct memory *memory = alloc_zeroed(1, sizeof *memory);
    memory->id = id;
    memory->owner = owner;
    return memory;
}

void memory_close(struct memory *memory)
{
    if (!memory)
        return;
    free(memory->constants);
    free(memory->overlay.bytes);
    free(memory);
}

struct process *memory_owner(const struct memory *memory)
{
    return memory->owner;
}

pid_t memory_thread(const struct memory *memory)
{
    return memory->id;
}

void memory_use_thread(struct memory *memory, pid_t id)
{
    memory->id = id;
}

bool memory_read_now(struct memory *memory, uint64_t address, void *out, size_t size)
{
    struct iovec ours = {out, size}, theirs = {(void *)address, size};
    return transfer_read(memory->id, ours, &theirs, 1) == (ssize_t)size;
}

static uint16_t store_slot(const struct store *store, uint64_t address)
{
    uint32_t slot = (uint32_t)(address / BLOCK * 0x9e3779b97f4a7c15u >> 40) % STORE_SLOTS;
    while (store->slots[slot] && store->blocks[store->slots[slot] - 1].address != address)
        slot = (slot + 1) % STORE_SLOTS;
    return (uint16_t)slot;
}

static const uint8_t *store_use(struct store *store, uint64_t address)
{
    uint16_t number = store->slots[store_slot(store, address)];
    if (!number)
        return NULL;
    store->blocks[number - 1].is_used = true;
    return store->bytes[number - 1];
}

static void store_clear(struct store *store)
{
    while (store->count)
        store->slots[store->blocks[--store->count].slot] = 0;
}

/* Files the bytes that were put in the first free block. */
static void store_keep(struct store *store, uint64_t address)
{
    uint16_t slot = store_slot(store, address);
    store->blocks[store->count].address = address;
    store->blocks[store->count].slot = slot;
    store->blocks[store->count].is_used = false;
    store->slots[slot] = (uint16_t)++store->count;
}

void memory_add_constant(struct memory *memory, uint64_t start, uint64_t end)
{
    memory->constants = alloc_grow(memory->constants, &memory->constant_capacity,
                                   memory->constant_count + 1, sizeof *memory->constants);
    memory->constants[memory->constant_count++] = (struct range){start, end};
}

void memory_forget_constants(struct memory *memory)
{
    memory->constant_count = 0;
    store_clear(&memory->constant);
}

void memory_overlay(struct memory *memory, uint64_t address, const void *bytes, size_t size)
{
    static const uint64_t padding; /* libunwind reads whole aligned words */
    memory->overlay_address = address;
    memory->overlay.size = 0;
    buffer_append(&memory->overlay, bytes, size);
    buffer_append(&memory->overlay, &padding, sizeof padding);
}

void memory_use_copy(struct memory *memory, memory_copy_finder *find, void *context)
{
    memory->find_copy = find;
    memory->copy = context;
}

static bool holds(struct range range, uint64_t address)
{
    return range.start <= address && address < range.end;
}

/* Copies whole blocks into the empty store, up to the first that fails. Returns how many. */
static size_t store_fill(struct store *store, pid_t id, const struct iovec *theirs, size_t count,
                         size_t blocks)
{
    struct iovec ours = {store->bytes, blocks * BLOCK};
    ssize_t size = transfer_read(id, ours, theirs, count);
    size_t copied = size > 0 ? (size_t)size / BLOCK : 0;
    for (size_t i = 0; i < count; i++)
        for (size_t at = 0; at < theirs[i].iov_len && store->count < copied; at += BLOCK)
            store_keep(store, (uint64_t)theirs[i].iov_base + at);
    return copied;
}

void memory_begin_at(struct memory *memory, const uint64_t *addresses, size_t count)
{
    struct iovec theirs[MAX_PIECES];
    size_t blocks = 0;
    for (size_t i = 0; i < count && blocks < MAX_PIECES; i++) {
        void *start = (void *)(addresses[i] / BLOCK * BLOCK);
        size_t known = blocks > MEMORY_LAST_READS ? blocks - MEMORY_LAST_READS : 0;
        while (known < blocks && theirs[known].iov_base != start)
            known++;
        if (start && known == blocks)
            theirs[blocks++] = (struct iovec){start, BLOCK};
    }
    memory->in_snapshot = memory->keeps_habits = true;
    store_clear(&memory->snapshot);
    if (blocks)
        store_fill(&memory->snapshot, memory->id, theirs, blocks, blocks);
}

void memory_take_last_reads(struct memory *memory, uint64_t addresses[MEMORY_LAST_READS])
{
    memcpy(addresses, memory->last_reads, sizeof memory->last_reads);
    memset(memory->last_reads, 0, sizeof memory->last_reads);
}

bool memory_begin(struct memory *memory, uint64_t low, uint64_t high)
{
    struct store *store = &memory->snapshot;
    low = low / BLOCK * BLOCK;
    uint64_t wanted = high > low ? (high - low + BLOCK - 1) / BLOCK : 0;
    size_t blocks = wanted < MAX_STACK_BLOCKS ? wanted : MAX_STACK_BLOCKS, count = 1;
    memory->stack = (struct range){low, low + blocks * BLOCK};
    memory->in_snapshot = true;
    memory->reads = 0;

    struct iovec theirs[1 + HABITS_MOST];
    theirs[0] = (struct iovec){(void *)low, blocks * BLOCK};
    for (size_t i = 0; i < memory->habits.count; i++) {
        struct iovec *last = &theirs[count - 1];
        uint64_t address = memory->habits.items[i].address;
        uint64_t gap = address - (uint64_t)last->iov_base - last->iov_len;
        if (holds(memory->stack, address))
            continue;
        /* Each piece costs the kernel more than some blocks do. */
        bool is_bridged =
            count > 1 && gap <= LONGEST_BRIDGE && !(address > low && address - gap <= low);
        if (is_bridged)
            last->iov_len += gap + BLOCK;
        else
            theirs[count++] = (struct iovec){(void *)address, BLOCK};
        blocks += 1 + (is_bridged ? gap / BLOCK : 0);
    }
    store_clear(store);
    size_t copied = store_fill(store, memory->id, theirs, count, blocks);
    return wanted <= MAX_STACK_BLOCKS && copied >= wanted;
}

void memory_rehearse(struct memory *memory)
{
    if (!memory->stack.start)
        return;
    memory_begin(memory, memory->stack.start, memory->stack.end);
    memory->keeps_habits = true;
    memory_end(memory);
}

bool memory_seal(struct memory *memory, bool is_sealed)
{
    bool was_sealed = memory->is_sealed;
    memory->is_sealed = is_sealed;
    return was_sealed;
}

uint64_t memory_reads(const struct memory *memory)
{
    return memory->reads;
}

static void note_habits(struct memory *memory)
{
    const struct store *store = &memory->snapshot;
    habits_fade(&memory->habits);
    for (uint32_t i = 0; i < store->count; i++)
        if (store->blocks[i].is_used && !holds(memory->stack, store->blocks[i].address))
            habits_use(&memory->habits, store->blocks[i].address);
}

void memory_end(struct memory *memory)
{
    if (!memory->keeps_habits)
        note_habits(memory);
    store_clear(&memory->snapshot);
    memory->in_snapshot = memory->is_sealed = memory->keeps_habits = false;
}

static bool is_constant(const struct memory *memory, uint64_t address)
{
    for (size_t i = 0; i < memory->constant_count; i++)
        if (holds(memory->constants[i], address))
            return true;
    return false;
}

static const uint8_t *load(struct memory *memory, struct store *store, uint64_t start)
{
    if (store->count == STORE_BLOCKS)
        store_clear(store);
    if (!memory_read_now(memory, start, store->bytes[store->count], BLOCK))
        return NULL;
    store_keep(store, start);
    return store_use(store, start);
}

static bool read_in_block(struct memory *memory, uint64_t address, void *out, size_t size,
                          bool trusts_constants)
{
    uint64_t start = address / BLOCK * BLOCK;
    const uint8_t *block = store_use(&memory->snapshot, start);
    if (!block && trusts_constants)
        block = store_use(&memory->constant, start);
    if (!block && trusts_constants && is_constant(memory, start))
        block = load(memory, &memory->constant, start);
    else if (!block && !memory->in_snapshot)
        return memory_read_now(memory, address, out, size);
    else if (!block && !(memory->is_sealed && trusts_constants))
        block = load(memory, &memory->snapshot, start);
    if (block)
        memcpy(out, block + (address - start), size);
    return block != NULL;
}

static bool read_blocks(struct memory *memory, uint64_t address, void *out, size_t size,
                        bool trusts_constants)
{
    if (!memory->in_snapshot && size > BLOCK)
        return memory_read_now(memory, address, out, size);
    for (size_t done = 0, piece; done < size; done += piece) {
        piece = BLOCK - (address + done) % BLOCK;
        if (piece > size - done)
            piece = size - done;
        if (!read_in_block(memory, address + done, (uint8_t *)out + done, piece, trusts_constants))
            return false;
    }
    return true;
}

bool memory_read(struct memory *memory, uint64_t address, void *out, size_t size)
{
    memory->last_reads[memory->reads++ % MEMORY_LAST_READS] = address;
    uint64_t within = address - memory->overlay_address;
    if (within < memory->overlay.size && size <= memory->overlay.size - within) {
        memcpy(out, memory->overlay.bytes + within, size);
        return true;
    }
    if (memory->find_copy) {
        const void *copy = memory->find_copy(memory->copy, address, size);
        if (copy)
            memcpy(out, copy, size);
        if (copy || !is_constant(memory, address))
            return copy != NULL;
    }
    return read_blocks(memory, address, out, size, true);
}

size_t memory_holds(struct memory *memory, const struct memory_word *words, size_t count)
{
    const uint8_t *block = NULL;
    uint64_t start = 0, value;
    for (size_t i = 0; i < count; i++) {
        uint64_t address = words[i].address;
        if (!block || address - start > BLOCK - sizeof value)
            block = store_use(&memory->snapshot, start = address / BLOCK * BLOCK);
        if (block && address - start <= BLOCK - sizeof value)
            value = bytes_u64(block, address - start);
        else if (block = NULL, !memory_u64(memory, address, &value))
            return i;
        if (value != words[i].value)
            return i;
    }
    return count;
}

bool memory_read_changing(struct memory *memory, uint64_t address, void *out, size_t size)
{
    return read_blocks(memory, address, out, size, false);
}
