#include "preload/walk/puc/coroutines.h"

#include "preload/walk/lua/callee.h"
#include "preload/walk/lua/handler.h"
#include "preload/walk/lua/pool.h"
#include "preload/walk/puc/heap.h"
#include "preload/walk/puc/name.h"
#include "preload/walk/puc/proof.h"

#include <string.h>

enum {
    MAIN_IN_GLOBAL = 1500, /* less than a global state */
    EXTRA_SPACE = 8,       /* from 5.3, a state's block begins with a word for the host */
};

/* Up to 5.4 the global state follows the main state, and from 5.5 it holds it. */
static bool is_allocated_with(const struct puc *vm, const struct puc_state *state)
{
    return vm->layout->version >= 505 ? state->address - state->global < MAIN_IN_GLOBAL
                                      : state->global - state->address < PUC_MAIN_BEFORE_GLOBAL;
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

static bool each(struct walk *walk, const struct runtime *runtime, uint64_t main_state,
                 void (*visit)(uint64_t state, void *context), void *context)
{
    struct puc vm = puc_open(walk, runtime);
    struct puc_state state;
    struct puc_value registry;
    uint64_t object, milestone = 0;
    uint8_t head[PUC_VALUE_SIZE];
    bool is_whole = false;
    if ((!vm.layout->version && !puc_proof_by_state(&vm, main_state)) ||
        !puc_state_read(&vm, main_state, &state) ||
        !puc_value_read(&vm, state.global + vm.layout->global_registry, &registry))
        return false;
    uint16_t objects = vm.facts->global_objects;
    objects = objects ? objects : puc_proof_find_objects(&vm, &state);
    if (!objects || !memory_u64(vm.memory, state.global + objects, &object))
        return false;
    /* The registry is older than any coroutine. A list that is changing may lead in a circle, and
     * then comes back to a milestone. */
    for (uint32_t i = 1; i < PUC_MAX_OBJECTS && !(is_whole = object == registry.bits); i++) {
        if (object == milestone || !memory_is_pointer(object) ||
            !memory_read(vm.memory, object, head, sizeof head))
            break;
        if (head[PUC_OBJECT_TAG] == PUC_TYPE_THREAD)
            visit(object, context);
        milestone = i & (i - 1) ? milestone : object;
        object = bytes_u64(head, PUC_OBJECT_NEXT);
    }
    return is_whole;
}

static uint64_t state_in(struct walk *walk, const struct runtime *runtime, uint64_t block)
{
    struct puc vm = puc_open(walk, runtime);
    unsigned version = vm.layout->version ? vm.layout->version : vm.facts->version;
    if (version)
        return block + (version >= 503 ? EXTRA_SPACE : 0);
    return puc_proof_by_state(&vm, block) ? block : block + EXTRA_SPACE;
}

/* Of a Lua that was not calibrated, only a state with calls shows the whole layout. From 5.2, one
 * that was freed has none. */
static enum coroutine_state open_state(struct puc *vm, const struct runtime *runtime,
                                       uint64_t address, struct puc_state *state)
{
    bool is_proven = vm->layout->version || puc_proof_recall(vm, runtime) ||
                     puc_proof_by_calls(vm, address, PUC_STATUS_YIELDED);
    if ((!is_proven && !puc_proof_by_state(vm, address)) || !puc_state_read(vm, address, state))
        return COROUTINE_GONE;
    return is_proven && state->status == PUC_STATUS_YIELDED && state->call != state->base_call
               ? COROUTINE_WAITING
               : COROUTINE_OTHER;
}

static enum coroutine_state peek(struct walk *walk, const struct runtime *runtime, uint64_t address,
                                 uint64_t *site)
{
    struct puc vm = puc_open(walk, runtime);
    struct puc_state state;
    enum coroutine_state found = open_state(&vm, runtime, address, &state);
    if (found != COROUTINE_WAITING || !site)
        return found;
    uint64_t caller = state.call - vm.layout->call.size;
    if ((vm.layout->call.previous &&
         !memory_u64(vm.memory, state.call + vm.layout->call.previous, &caller)) ||
        caller == state.base_call || !memory_u64(vm.memory, caller + vm.layout->call.pc, site))
        *site = 0;
    return found;
}

/* Not from a C function that waits by itself. Older skynets have a yield of their own, and a Lua
 * that exports nothing has no names for its library. */
static bool has_called_yield(const struct puc *vm, const struct puc_cursor *cursor)
{
    const char *name = puc_library_name(vm, cursor->call.function.target);
    return cursor->has_caller && cursor->caller.function.is_lua && !cursor->call.function.is_lua &&
           (name ? strcmp(name, "coroutine.yield") == 0
                 : vm->facts->skynet_handle || !vm->facts->library_count);
}

static void add_frames(struct puc *vm, struct puc_cursor *cursor)
{
    for (; cursor->has_call; puc_cursor_advance(vm, cursor)) {
        walk_add(vm->walk, puc_name_frame(vm, cursor), 0);
        if (cursor->call.is_tail)
            walk_add(vm->walk, frame_marker(MARKER_TAIL_CALL), 0);
    }
    if (cursor->has_failed) {
        vm->walk->flags |= SAMPLE_SCRIPT_FAILED;
        walk_add(vm->walk, frame_marker(MARKER_UNWIND_FAILED), 0);
    }
}

static enum coroutine_state look(struct walk *walk, const struct runtime *runtime, uint64_t address,
                                 bool with_frames)
{
    struct puc vm = puc_open(walk, runtime);
    struct puc_state state;
    struct puc_cursor cursor;
    walk_reset(walk);
    enum coroutine_state found = open_state(&vm, runtime, address, &state);
    if (found == COROUTINE_GONE)
        return found;
    walk->state = address;
    walk->global = state.global;
    puc_name_service(&vm, state.global);
    if (found != COROUTINE_WAITING)
        return found;
    puc_cursor_open(&vm, &state, &cursor);
    if (has_called_yield(&vm, &cursor)) {
        struct heap heap = puc_heap(&vm, &cursor);
        struct heap_function caller = puc_heap_function(&cursor.caller);
        found = pool_judge(&heap, &caller);
        if (with_frames && walk->labels.of[WIRE_LABEL_HANDLE])
            callee_add(walk, &heap, &caller);
    }
    if (with_frames)
        add_frames(&vm, &cursor);
    return found;
}

static bool open_first_call(const struct puc *vm, const struct puc_state *state,
                            struct puc_cursor *cursor)
{
    for (puc_cursor_open(vm, state, cursor); cursor->has_caller;)
        puc_cursor_advance(vm, cursor);
    return cursor->has_call && !cursor->has_failed;
}

static bool read_from_top(const struct puc *vm, const struct puc_state *state, int distance,
                          struct puc_value *value)
{
    return puc_value_read(vm, state->top - (uint64_t)distance * PUC_VALUE_SIZE, value);
}

static void take_closure(const struct puc *vm, uint64_t closure, struct puc_function *function)
{
    struct puc_function found;
    uint8_t tag;
    if (memory_u8(vm->memory, closure + PUC_OBJECT_TAG, &tag) && tag == PUC_TYPE_FUNCTION &&
        puc_function_read(vm, (struct puc_value){closure, PUC_TAG_LUA_CLOSURE}, &found))
        *function = found;
}

/* Replaces the function that the coroutine was created with. */
static void find_handler(const struct puc *vm, const struct puc_state *state, int count,
                         struct puc_call *call)
{
    struct heap heap = puc_heap_of_tables(vm, state->global);
    struct handler_arguments arguments = {0};
    struct puc_value value;
    while (arguments.count < HANDLER_ARGUMENTS && (int)arguments.count < count &&
           read_from_top(vm, state, count - (int)arguments.count, &value))
        arguments.values[arguments.count++] = puc_heap_link(value);
    if (state->call != state->base_call) {
        struct puc_cursor cursor;
        puc_cursor_open(vm, state, &cursor);
        struct heap_function pool = puc_heap_function(&cursor.caller);
        struct heap_link given = pool_primed_with(&heap, &pool);
        if (given.type != HEAP_FUNCTION) {
            given = arguments.values[0];
            arguments.count = 0;
        }
        if (given.type == HEAP_FUNCTION)
            take_closure(vm, given.object, &call->function);
    }
    struct heap_function function = puc_heap_function(call);
    if (call->function.is_lua)
        take_closure(vm, handler_find(&heap, &function, &arguments), &call->function);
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
    if (kind != CALL_PCALL && state.call != state.base_call
            ? !open_first_call(&vm, &state, &cursor)
            : !read_from_top(&vm, &state, arguments + 1, &value) ||
                  !puc_function_read(&vm, value, &cursor.call.function))
        return false;
    if (kind == CALL_WORK)
        find_handler(&vm, &state, arguments, &cursor.call);
    cursor.state = state;
    cursor.call.pc = cursor.call.function.code;
    *frame = frame_named(puc_name_frame(&vm, &cursor).key, 0);
    puc_name_service(&vm, state.global);
    return true;
}

const struct coroutine_reader puc_coroutines = {is_main_state, each, state_in,
                                                peek,          look, name_call};
