#include "preload/walk/gc.h"

enum {
    HEAD_SIZE = 192, /* of a global state: holds every field but the registry */
    MOST_STATES = 9,
};

static uint64_t word_at(const uint8_t *head, unsigned offset)
{
    return offset <= HEAD_SIZE - sizeof(uint64_t) ? bytes_u64(head, offset) : 0;
}

static uint64_t counter_at(const struct gc_layout *layout, const uint8_t *head, unsigned offset)
{
    uint64_t word = word_at(head, offset);
    return layout->address_bits == GC_NARROW_BITS ? (uint32_t)word : word;
}

static enum gc_phase phase_of(const struct gc_layout *layout, uint8_t state)
{
    if (state >= layout->first_sweeping && state <= layout->last_sweeping)
        return GC_SWEEPING;
    return state == layout->resting      ? GC_RESTING
           : state == layout->finalizing ? GC_FINALIZING
                                         : GC_MARKING;
}

bool gc_read(struct memory *memory, struct vm_heap *heap)
{
    const struct gc_layout *layout = &heap->layout;
    uint8_t head[HEAD_SIZE];
    uint64_t registry;
    if (!memory_is_pointer(heap->global) || layout->white + 2 >= HEAD_SIZE ||
        !memory_read(memory, heap->global, head, sizeof head) ||
        !memory_u64(memory, heap->global + layout->registry, &registry))
        return false;
    uint8_t white = head[layout->white] & layout->white_bits, state = head[layout->white + 1];
    heap->status = (struct gc_status){
        .allocator = word_at(head, layout->allocator),
        .data = word_at(head, layout->allocator + (unsigned)sizeof(uint64_t)),
        .registry = gc_address(layout, registry),
        .bytes = counter_at(layout, head, layout->bytes) +
                 (uint64_t)layout->debt_sign * word_at(head, layout->debt),
        .estimate = counter_at(layout, head, layout->estimate),
        .major_estimate = word_at(head, layout->major_estimate),
        .white = white == layout->white_bits ? 0 : white,
        .phase = (uint8_t)phase_of(layout, state),
        .is_generational = layout->generational && head[layout->white + 2] == layout->generational,
    };
    return white && state < MOST_STATES && !(heap->status.bytes >> CPU_ADDRESS_BITS) &&
           memory_is_pointer(heap->status.registry);
}
