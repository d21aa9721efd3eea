/* The LuaJIT walker, and its readers of states that are not running. layout.h describes the VM. */
#include "preload/walk/walker.h"

#include "preload/walk/luajit/cframe.h"
#include "preload/walk/luajit/labels.h"
#include "preload/walk/luajit/name.h"
#include "preload/walk/luajit/running.h"

enum {
    OBJECT_BUDGET = 200 * 1000 * 1000,
    MAX_STATE_SIZE = 256,
};

/* The global state lies right behind the main state. */
static bool is_main_state(struct walk *walk, const struct runtime *runtime, uint64_t address,
                          const uint8_t *head)
{
    uint64_t global = bytes_u64(head, offsetof(struct luajit_state, global)), running;
    if (head[offsetof(struct luajit_state, kind)] != LUAJIT_STATE ||
        global - address < sizeof(struct luajit_state) || global - address > MAX_STATE_SIZE)
        return false;
    struct luajit vm = luajit_open(walk, runtime);
    struct luajit_state state;
    uint64_t first_slot;
    return luajit_read_state(&vm, address, &state) &&
           memory_u64(vm.memory, state.stack, &first_slot) &&
           luajit_unbox(first_slot, LUAJIT_STATE) == address &&
           memory_u64(vm.memory, global + vm.facts->running, &running);
}

static bool open_suspended(const struct luajit *vm, const struct luajit_state *state,
                           struct luajit_cursor *cursor)
{
    luajit_cursor_open(cursor, state);
    return luajit_cursor_load(vm, cursor, state->base, 0);
}

static void add_suspended(struct luajit *vm, const struct luajit_state *state)
{
    struct luajit_cursor cursor;
    uint32_t budget = WALK_SCRIPT_BUDGET;
    if (!open_suspended(vm, state, &cursor) ||
        luajit_add_frames(vm, &cursor, 0, &budget) == LUAJIT_LOST) {
        vm->walk->flags |= SAMPLE_SCRIPT_FAILED;
        walk_add(vm->walk, frame_marker(MARKER_UNWIND_FAILED), 0);
    }
}

static void each_suspended(struct walk *walk, const struct runtime *runtime, uint64_t main_state,
                           void (*visit)(struct walk *walk, void *context), void *context)
{
    struct luajit vm = luajit_open(walk, runtime);
    struct luajit_state state;
    struct luajit_object object;
    uint64_t address, milestone = 0;
    if (!vm.facts->objects || !luajit_read_state(&vm, main_state, &state) ||
        !memory_u64(vm.memory, state.global + vm.facts->objects, &address))
        return;
    /* The main state is the oldest object. A list that is changing may lead in a circle, and then
     * comes back to a milestone. */
    for (uint32_t i = 1; i < OBJECT_BUDGET && address != main_state && address != milestone; i++) {
        if (!memory_read(vm.memory, address, &object, sizeof object))
            return;
        if (object.kind == LUAJIT_STATE && luajit_read_state(&vm, address, &state) &&
            state.status == LUAJIT_YIELDED) {
            walk_reset(walk);
            add_suspended(&vm, &state);
            visit(walk, context);
        }
        if ((i & (i - 1)) == 0)
            milestone = address;
        address = object.next;
    }
}

static bool open_first_frame(const struct luajit *vm, const struct luajit_state *state,
                             struct luajit_cursor *first)
{
    struct luajit_cursor cursor;
    enum luajit_move move = open_suspended(vm, state, &cursor) ? LUAJIT_MOVED : LUAJIT_LOST;
    for (unsigned i = 0; move == LUAJIT_MOVED && i < WALK_SCRIPT_BUDGET; i++) {
        *first = cursor;
        move = luajit_cursor_next(vm, &cursor);
    }
    return move == LUAJIT_CROSSED && first->has_function;
}

static bool open_argument(const struct luajit *vm, const struct luajit_state *state, int arguments,
                          struct luajit_cursor *cursor)
{
    uint64_t slot = state->top - ((uint64_t)arguments + 1) * LUAJIT_SLOT;
    luajit_cursor_open(cursor, state);
    return slot >= state->base && luajit_cursor_load(vm, cursor, slot + LUAJIT_FRAME_HEAD, 0) &&
           cursor->has_function;
}

static bool name_call(struct walk *walk, const struct runtime *runtime, uint64_t address,
                      enum call_kind kind, int arguments, struct frame *frame)
{
    struct luajit vm = luajit_open(walk, runtime);
    struct luajit_state state;
    struct luajit_cursor cursor;
    uint64_t first_slot;
    if (!luajit_read_state(&vm, address, &state) || !memory_is_pointer(state.stack) ||
        !memory_u64(vm.memory, state.stack, &first_slot) ||
        luajit_unbox(first_slot, LUAJIT_STATE) != address)
        return false;
    bool is_started = kind == CALL_RESUME && state.status == LUAJIT_YIELDED;
    if (is_started ? !open_first_frame(&vm, &state, &cursor)
                   : !open_argument(&vm, &state, arguments, &cursor))
        return false;
    cursor.pc = 0;
    *frame = luajit_frame(&vm, &cursor);
    return true;
}

static __attribute__((cold)) bool find_heap(struct walk *walk, const struct runtime *runtime,
                                            uint64_t address, struct vm_heap *heap)
{
    struct luajit vm = luajit_open(walk, runtime);
    struct luajit_state state;
    struct luajit_object table;
    uint64_t registry;
    heap->global = luajit_read_state(&vm, address, &state) ? state.global : address;
    heap->layout = (struct gc_layout){
        .registry = vm.facts->registry,
        .address_bits = LUAJIT_ADDRESS_BITS,
        .state_global = offsetof(struct luajit_state, global),
        .bytes = LUAJIT_GC_TOTAL,
        .estimate = LUAJIT_GC_ESTIMATE,
        .white = LUAJIT_GC_WHITE,
        .white_bits = LUAJIT_WHITES,
        .first_sweeping = LUAJIT_GC_ATOMIC,
        .last_sweeping = LUAJIT_GC_FINALIZE - 1,
        .finalizing = LUAJIT_GC_FINALIZE,
        .owns_allocator = true,
    };
    return vm.facts->objects == LUAJIT_GC_OBJECTS && memory_is_pointer(heap->global) &&
           memory_u64(vm.memory, heap->global + vm.facts->registry, &registry) &&
           luajit_read(&vm, luajit_unbox(registry, LUAJIT_TABLE), LUAJIT_TABLE, &table,
                       sizeof table) &&
           gc_read(vm.memory, heap);
}

static const struct coroutine_reader coroutines = {is_main_state, each_suspended, name_call};

WALKER(luajit_walker, .name = "luajit", .walk = luajit_walk, .step = luajit_step,
       .coroutines = &coroutines, .find_heap = find_heap, .read_labels = luajit_read_labels);
