#include "preload/walk/puc/coroutines.h"

#include "preload/walk/puc/heap.h"
#include "preload/walk/puc/name.h"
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

static bool is_main_state(struct walk *walk, const struct runtime *runtime, uint64_t address,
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

static void add_frames(struct puc *vm, const struct puc_state *state)
{
    struct puc_cursor cursor;
    walk_reset(vm->walk);
    for (puc_cursor_open(vm, state, &cursor); cursor.has_call; puc_cursor_advance(vm, &cursor)) {
        walk_add(vm->walk, puc_name_frame(vm, &cursor), 0);
        if (cursor.call.is_tail)
            walk_add(vm->walk, frame_marker(MARKER_TAIL_CALL), 0);
    }
    if (cursor.has_failed) {
        vm->walk->flags |= SAMPLE_SCRIPT_FAILED;
        walk_add(vm->walk, frame_marker(MARKER_UNWIND_FAILED), 0);
    }
    puc_name_service(vm, state->global);
}

static void each_suspended(struct walk *walk, const struct runtime *runtime, uint64_t main_state,
                           void (*visit)(struct walk *walk, void *context), void *context)
{
    struct puc vm = puc_open(walk, runtime);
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
        if (is_proven && puc_state_read(&vm, object, &state) &&
            state.status == PUC_STATUS_YIELDED) {
            add_frames(&vm, &state);
            visit(walk, context);
        }
    }
}

static bool name_call(struct walk *walk, const struct runtime *runtime, uint64_t address,
                      enum call_kind kind, int arguments, struct frame *frame)
{
    struct puc vm = puc_open(walk, runtime);
    struct puc_cursor cursor = {0};
    struct puc_state state;
    struct puc_value value;
    if ((!vm.layout->version && !puc_proof_by_state(&vm, address)) ||
        !puc_state_read(&vm, address, &state))
        return false;
    if (kind == CALL_RESUME && state.call != state.base_call) {
        for (puc_cursor_open(&vm, &state, &cursor); cursor.has_caller;)
            puc_cursor_advance(&vm, &cursor);
        if (!cursor.has_call || cursor.has_failed)
            return false;
    } else if (!puc_value_read(&vm, state.top - (uint64_t)(arguments + 1) * PUC_VALUE_SIZE,
                               &value) ||
               !puc_function_read(&vm, value, &cursor.call.function)) {
        return false;
    }
    cursor.state = state;
    cursor.call.pc = cursor.call.function.code;
    *frame = frame_named(puc_name_frame(&vm, &cursor).key, 0);
    puc_name_service(&vm, state.global);
    return true;
}

const struct coroutine_reader puc_coroutines = {is_main_state, each_suspended, name_call};
