#include "preload/walk/puc/suspended.h"

#include "preload/walk/puc/heap.h"
#include "preload/walk/puc/proof.h"

enum {
    MAIN_BEFORE_GLOBAL = 256, /* less than two states */
    MAIN_IN_GLOBAL = 1500,    /* less than a global state */
};

/* Up to 5.4 the global state follows the main state, and from 5.5 it holds it. */
static bool is_allocated_with(const struct puc *vm, const struct puc_state *state)
{
    return vm->layout->version >= 505 ? state->address - state->global < MAIN_IN_GLOBAL
                                      : state->global - state->address < MAIN_BEFORE_GLOBAL;
}

bool puc_is_main_state(struct walk *walk, const struct runtime *runtime, uint64_t address,
                       const uint8_t *head)
{
    struct puc vm = puc_open(walk, runtime);
    struct puc_state state;
    if (head[PUC_OBJECT_TAG] != PUC_TYPE_THREAD)
        return false;
    if (!vm.layout->version)
        return puc_proof_by_state(&vm, address) && puc_state_read(&vm, address, &state) &&
               is_allocated_with(&vm, &state);
    struct heap heap =
        puc_heap_of_tables(&vm, address + (uint64_t)(int64_t)vm.facts->main_to_global);
    return vm.facts->global_objects && vm.layout->state.global <= 56 &&
           bytes_u64(head, vm.layout->state.global) == heap.global &&
           puc_state_read(&vm, address, &state) && heap_loaded(&heap).name;
}

void puc_each_yielded(struct puc vm, uint64_t main_state,
                      void (*visit)(const struct puc *vm, uint64_t state, void *context),
                      void *context)
{
    struct puc_state state;
    uint64_t object;
    uint8_t head[PUC_VALUE_SIZE];
    bool is_proven = vm.layout->version;
    if ((!is_proven && !puc_proof_by_state(&vm, main_state)) ||
        !puc_state_read(&vm, main_state, &state))
        return;
    uint16_t objects = vm.facts->global_objects;
    objects = objects ? objects : puc_proof_find_objects(&vm, &state);
    if (!objects || !memory_u64(vm.memory, state.global + objects, &object))
        return;
    for (unsigned i = 0; i < PUC_MAX_OBJECTS && memory_is_pointer(object) &&
                         memory_read(vm.memory, object, head, sizeof head);
         i++, object = bytes_u64(head, PUC_OBJECT_NEXT)) {
        if (head[PUC_OBJECT_TAG] != PUC_TYPE_THREAD)
            continue;
        is_proven = is_proven || puc_proof_by_calls(&vm, object, PUC_STATUS_YIELDED);
        if (is_proven && puc_state_read(&vm, object, &state) && state.status == PUC_STATUS_YIELDED)
            visit(&vm, object, context);
    }
}
