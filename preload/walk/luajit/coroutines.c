#include "preload/walk/luajit/coroutines.h"

#include "preload/walk/lua/handler.h"
#include "preload/walk/lua/pool.h"
#include "preload/walk/luajit/exits.h"
#include "preload/walk/luajit/fibers.h"
#include "preload/walk/luajit/heap.h"
#include "preload/walk/luajit/name.h"

#include <string.h>

enum {
    OBJECT_BUDGET = 200 * 1000 * 1000,
    MAX_STATE_SIZE = 256,
};

/* A stack begins with its state. */
static bool owns_stack(const struct luajit *vm, uint64_t address, struct luajit_state *state)
{
    uint64_t first_slot;
    return luajit_read_state(vm, address, state) && memory_is_pointer(state->stack) &&
           luajit_read_value(vm, state->stack, &first_slot) &&
           luajit_unbox(first_slot, LUAJIT_STATE) == address;
}

/* The global state lies right behind the main state. */
static bool is_main_state(struct walk *walk, const struct runtime *runtime, uint64_t address,
                          const uint8_t *head)
{
    if (head[luajit_wide.kind] != LUAJIT_STATE && head[luajit_narrow.kind] != LUAJIT_STATE)
        return false;
    struct luajit vm = luajit_open(walk, runtime);
    struct luajit_state state;
    struct luajit_running running;
    uint64_t global = luajit_reference(&vm, bytes_u64(head, LUAJIT_WIDTH(&vm, state_global)));
    return head[LUAJIT_WIDTH(&vm, kind)] == LUAJIT_STATE &&
           global - address >= LUAJIT_WIDTH(&vm, state_size) &&
           global - address <= MAX_STATE_SIZE && owns_stack(&vm, address, &state) &&
           luajit_read_running(&vm, global, &running);
}

static bool open_suspended(const struct luajit *vm, const struct luajit_state *state,
                           struct luajit_cursor *cursor)
{
    luajit_cursor_open(vm, cursor, state);
    return luajit_cursor_load(vm, cursor, state->base, 0);
}

static bool each(struct walk *walk, const struct runtime *runtime, uint64_t main_state,
                 void (*visit)(uint64_t state, void *context), void *context)
{
    struct luajit vm = luajit_open(walk, runtime);
    struct luajit_state state;
    struct luajit_object object;
    uint64_t address, milestone = 0;
    if (!luajit_read_state(&vm, main_state, &state) ||
        !luajit_read_reference(&vm, state.global + vm.facts->collector + LUAJIT_WIDTH(&vm, objects),
                               &address))
        return false;
    if (luajit_fibers_are_known(&vm)) /* the script's own runs on the main state */
        visit(main_state, context);
    /* The main state is the oldest object. A list that is changing may lead in a circle, and then
     * comes back to a milestone. */
    for (uint32_t i = 1; i < OBJECT_BUDGET && address != main_state && address != milestone; i++) {
        if (!luajit_read_as(&vm, address, LUAJIT_STATE, &object, sizeof object))
            return false;
        if (object.kind == LUAJIT_STATE)
            visit(address, context);
        if ((i & (i - 1)) == 0)
            milestone = address;
        address = object.next;
    }
    return address == main_state;
}

static uint64_t state_in(struct walk *walk, const struct runtime *runtime, uint64_t block)
{
    (void)walk, (void)runtime;
    return block;
}

static enum coroutine_state open_state(const struct luajit *vm, uint64_t address,
                                       struct luajit_state *state)
{
    if (!luajit_read_state(vm, address, state) || !memory_is_pointer(state->stack) ||
        state->base - state->stack > (uint64_t)state->stack_slots * LUAJIT_SLOT)
        return COROUTINE_GONE;
    return state->status == LUAJIT_YIELDED || luajit_fiber_sleeps(vm, state) ? COROUTINE_WAITING
                                                                             : COROUTINE_OTHER;
}

static enum coroutine_state peek(struct walk *walk, const struct runtime *runtime, uint64_t address,
                                 uint64_t *site)
{
    struct luajit vm = luajit_open(walk, runtime);
    struct luajit_state state;
    enum coroutine_state found = open_state(&vm, address, &state);
    if (site && found == COROUTINE_WAITING &&
        (!luajit_read_link(&vm, state.base, site) || (*site & LUAJIT_LINK_KIND) != LUAJIT_LINK_LUA))
        *site = 0;
    return found;
}

static bool is_yield(const struct luajit *vm, const struct luajit_cursor *cursor)
{
    return cursor->has_function &&
           strcmp(vm->facts->builtins[cursor->function.closure.builtin], "coroutine.yield") == 0;
}

/* Moves from coroutine.yield to the Lua function that has called it. */
static bool open_yielder(const struct luajit *vm, struct luajit_cursor *cursor)
{
    return is_yield(vm, cursor) && luajit_cursor_next(vm, cursor) == LUAJIT_MOVED &&
           cursor->has_function && luajit_holds_pc(&cursor->function, cursor->pc);
}

static enum coroutine_state look(struct walk *walk, const struct runtime *runtime, uint64_t address,
                                 bool with_frames)
{
    struct luajit vm = luajit_open(walk, runtime);
    struct luajit_state state;
    struct luajit_cursor cursor;
    uint32_t budget = WALK_SCRIPT_BUDGET;
    walk_reset(walk);
    enum coroutine_state found = open_state(&vm, address, &state);
    if (found == COROUTINE_GONE)
        return found;
    walk->state = address;
    walk->global = state.global;
    if (found != COROUTINE_WAITING)
        return found;
    if (state.status != LUAJIT_YIELDED)
        return luajit_fiber_look(&vm, address, &state);
    bool is_open = open_suspended(&vm, &state, &cursor);
    struct luajit_cursor yielder = cursor;
    if (is_open && cursor.has_function && luajit_has_exited(&vm, &cursor, is_yield(&vm, &cursor)))
        return COROUTINE_EXITED;
    if (is_open && open_yielder(&vm, &yielder)) {
        struct heap heap = luajit_heap(&vm, &yielder);
        found = pool_judge(&heap, &heap.function);
    }
    if (with_frames && (!is_open || luajit_add_frames(&vm, &cursor, 0, &budget) == LUAJIT_LOST)) {
        walk->flags |= SAMPLE_SCRIPT_FAILED;
        walk_add(walk, frame_marker(MARKER_UNWIND_FAILED), 0);
    }
    return found;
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
    uint64_t slot = state->top - ((uint64_t)arguments + 1) * LUAJIT_SLOT, value;
    luajit_cursor_open(vm, cursor, state);
    cursor->base = slot + LUAJIT_WIDTH(vm, frame_head);
    cursor->has_function =
        slot >= state->base && luajit_cursor_reaches(cursor, cursor->base) &&
        luajit_read_value(vm, slot, &value) &&
        luajit_read_function(vm, luajit_unbox(value, LUAJIT_FUNCTION), &cursor->function);
    return cursor->has_function;
}

static void take_closure(const struct luajit *vm, uint64_t closure, struct luajit_cursor *cursor)
{
    struct luajit_function found;
    if (luajit_read_function(vm, closure, &found))
        cursor->function = found;
}

/* Replaces the function that the coroutine was created with. */
static void find_handler(const struct luajit *vm, const struct luajit_state *state, int count,
                         struct luajit_cursor *cursor)
{
    struct handler_arguments arguments = {0};
    struct luajit_cursor pool;
    uint64_t value, first = state->top - (uint64_t)count * LUAJIT_SLOT;
    while (arguments.count < HANDLER_ARGUMENTS && (int)arguments.count < count &&
           luajit_read_value(vm, first + (uint64_t)arguments.count * LUAJIT_SLOT, &value))
        arguments.values[arguments.count++] = luajit_heap_link(vm, value);
    if (state->status == LUAJIT_YIELDED && open_suspended(vm, state, &pool) &&
        open_yielder(vm, &pool)) {
        struct heap heap = luajit_heap(vm, &pool);
        struct heap_link given = pool_primed_with(&heap, &heap.function);
        if (given.type != HEAP_FUNCTION) {
            given = arguments.values[0];
            arguments.count = 0;
        }
        if (given.type == HEAP_FUNCTION)
            take_closure(vm, given.object, cursor);
    }
    struct heap heap = luajit_heap(vm, cursor);
    if (luajit_is_lua(&cursor->function))
        take_closure(vm, handler_find(&heap, &heap.function, &arguments), cursor);
}

static bool name_call(struct walk *walk, const struct runtime *runtime, uint64_t address,
                      enum call_kind kind, int arguments, struct frame *frame)
{
    struct luajit vm = luajit_open(walk, runtime);
    struct luajit_state state;
    struct luajit_cursor cursor;
    if (!owns_stack(&vm, address, &state))
        return false;
    bool is_started = kind != CALL_PCALL && state.status == LUAJIT_YIELDED;
    if (is_started ? !open_first_frame(&vm, &state, &cursor)
                   : !open_argument(&vm, &state, arguments, &cursor))
        return false;
    cursor.pc = 0;
    if (kind == CALL_WORK)
        find_handler(&vm, &state, arguments, &cursor);
    *frame = luajit_frame(&vm, &cursor);
    return true;
}

const struct coroutine_reader luajit_coroutines = {is_main_state, each, state_in,
                                                   peek,          look, name_call};
