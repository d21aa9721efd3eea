#include "preload/memory/owner.h"

#include "preload/memory/wrappers.h"

enum {
    STACK_WORDS = 12,
    CANDIDATES = SAVED_COUNT + STACK_WORDS,
};

/* The allocator's caller adds the bytes to its VM's count afterwards. So it has the global state,
 * or at least a state, in a register that calls preserve or in its frame. */
static unsigned list_candidates(struct walk *walk, uint32_t caller, uint64_t words[CANDIDATES])
{
    if (caller >= walk->native_count)
        return 0;
    const struct native_frame *frame = &walk->native[caller];
    native_all_saved(walk, frame, words);
    uint64_t slots = native_size(walk, frame) / sizeof *words;
    slots = slots < STACK_WORDS ? slots : STACK_WORDS;
    bool has_slots =
        memory_read(walk->memory, frame->sp, words + SAVED_COUNT, slots * sizeof *words);
    return SAVED_COUNT + (has_slots ? (unsigned)slots : 0);
}

/* True if the address is that of the owner's global state, which settles it. */
static bool consider(struct walk *walk, uint64_t address, const struct allocation *allocation,
                     struct owner *owner)
{
    struct owner found = {.is_known = true};
    if (!memory_is_pointer(address) || !vms_find_heap(walk, address, &found.heap, &found.labels))
        return false;
    const struct gc_status *status = &found.heap.status;
    if (allocation->wrapper &&
        (status->allocator != allocation->wrapper || status->data != allocation->data)) {
        owner->is_counted_elsewhere |= !owner->is_known &&
                                       status->allocator != allocation->wrapper &&
                                       wrappers_original(status->allocator) != status->allocator;
        return false;
    }
    if (!owner->is_known || address == found.heap.global)
        *owner = found;
    return address == found.heap.global;
}

void owner_find(struct walk *walk, uint32_t caller, const struct allocation *allocation,
                struct owner *owner)
{
    uint64_t words[CANDIDATES];
    unsigned count = allocation->wrapper ? list_candidates(walk, caller, words) : 0;
    *owner = (struct owner){0};
    /* The usual case, and without a read that might fault. */
    for (unsigned i = 0; i < count && i < SAVED_COUNT; i++)
        if (words[i] == walk->global && consider(walk, words[i], allocation, owner))
            return;
    for (unsigned i = 0; i < count; i++)
        if (consider(walk, words[i], allocation, owner))
            return;
    if (!owner->is_known)
        consider(walk, walk->global, allocation, owner);
}
