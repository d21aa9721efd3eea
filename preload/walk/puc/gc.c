#include "preload/walk/puc/gc.h"

#include "preload/walk/puc/name.h"
#include "preload/walk/puc/proof.h"

enum {
    FIRST_VERSION = 501,
    SEED_SIZE = 4, /* most of skynet's releases have no hash seed before the colour */
    MOST_KIND = 2,
};

#define STATES(resting_, first, last, finalizing_)                                                 \
    .resting = (resting_), .first_sweeping = (first), .last_sweeping = (last),                     \
    .finalizing = (finalizing_)
#define SINCE_52 .bytes = 16, .debt = 24, .tells_kind = true
#define BEFORE_54 SINCE_52, .debt_sign = 1, .estimate = 40, .major_estimate = 40, .white = 84
#define SINCE_54 SINCE_52, .estimate = 32, .white_bits = 0x18, .generational = 1, STATES(8, 1, 6, 7)

static const struct gc_layout layouts[] = {
    {.allocator = 16,
     .bytes = 120,
     .estimate = 128,
     .white = 32,
     .white_bits = 3,
     STATES(0, 2, 3, 4)},
    {BEFORE_54, .white_bits = 3, .generational = 2, STATES(5, 1, 4, 5)},
    {BEFORE_54, .white_bits = 3, STATES(7, 1, 5, 6)},
    {SINCE_54, .debt_sign = 1, .major_estimate = 32, .white = 100},
    {SINCE_54, .debt_sign = -1, .major_estimate = 40, .white = 106, .estimate_grows = true},
};

/* One of two colours and nothing else, before a state and a kind. A seed may look like a colour. */
static bool has_white_at(const struct puc *vm, const struct vm_heap *heap, unsigned offset)
{
    uint8_t bytes[3];
    return memory_read(vm->memory, heap->global + offset, bytes, sizeof bytes) && bytes[0] &&
           !(bytes[0] & ~heap->layout.white_bits) && bytes[1] <= heap->layout.resting &&
           bytes[2] <= MOST_KIND;
}

static bool recall_layout(struct puc *vm, const struct runtime *runtime, uint64_t address)
{
    return vm->layout->version || puc_proof_recall(vm, runtime) || puc_proof_by_state(vm, address);
}

bool puc_find_heap(struct walk *walk, const struct runtime *runtime, uint64_t address,
                   struct vm_heap *heap)
{
    struct puc vm = puc_open(walk, runtime);
    struct puc_state state;
    struct puc_value registry;
    uint8_t tag;
    if (!memory_is_pointer(address) || !recall_layout(&vm, runtime, address))
        return false;
    unsigned place = vm.layout->version - (unsigned)FIRST_VERSION;
    if (place >= sizeof layouts / sizeof *layouts)
        return false;
    heap->global = puc_state_read(&vm, address, &state) ? state.global : address;
    heap->layout = layouts[place];
    heap->layout.registry = vm.layout->global_registry;
    heap->layout.address_bits = 64;
    heap->layout.state_global = vm.layout->state.global;
    if (vm.layout->is_skynet && has_white_at(&vm, heap, heap->layout.white - (unsigned)SEED_SIZE))
        heap->layout.white -= SEED_SIZE;
    if (!puc_value_read(&vm, heap->global + heap->layout.registry, &registry) ||
        !puc_value_is(registry, PUC_TYPE_TABLE) || !gc_read(vm.memory, heap) ||
        !memory_u8(vm.memory, registry.bits + PUC_OBJECT_TAG, &tag) || tag != PUC_TYPE_TABLE)
        return false;
    puc_name_service(&vm, heap->global);
    return true;
}
