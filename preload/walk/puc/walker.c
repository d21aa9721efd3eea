/* PUC Lua, 5.1 to 5.5.
 *
 * Each lua_State has a list of CallInfos. A call from Lua to Lua stays within one luaV_execute, so
 * the list falls into runs of Lua calls, one for each luaV_execute on the native stack, with one
 * CallInfo between them for each C function. Runs and native frames are paired from the leaf. A
 * coroutine that was resumed has older calls with no native frame: those go where it was resumed.
 *
 * Whatever goes wrong in the pairing, every call is shown, and in order. It can stop at any Lua
 * call of a run, if the rest is as in the last sample. */
#include "preload/walk/walker.h"
#include "preload/walk/hash.h"
#include "preload/walk/puc/anchors.h"
#include "preload/walk/puc/code.h"
#include "preload/walk/puc/coroutines.h"
#include "preload/walk/puc/gc.h"
#include "preload/walk/puc/labels.h"
#include "preload/walk/puc/name.h"
#include "preload/walk/puc/pattern.h"
#include "preload/walk/puc/proof.h"
#include "preload/walk/puc/search.h"

enum {
    MAX_OPEN_STATES = 8, /* those that another has called back into */
    OP_NEW_TABLE = 19,   /* of Lua 5.4 */
};

struct pairing {
    struct puc vm;
    const struct runtime *runtime;
    uint32_t placed; /* native frames below this have their script frames */
    uint32_t calls;  /* that were shown */
    uint8_t activity;
    uint64_t named_global; /* the last whose service was looked for */
    unsigned open_count;
    struct puc_cursor open[MAX_OPEN_STATES];
    struct puc_anchors anchors;
};

static void add(struct pairing *pairing, struct frame frame, uint32_t at, enum activity activity)
{
    pairing->placed = at > pairing->placed ? at : pairing->placed;
    walk_add(pairing->vm.walk, frame, pairing->placed);
    if (!pairing->activity)
        pairing->activity = (uint8_t)activity;
}

/* Marks the outermost frame of the collector among those up to `end`. */
static void mark_collector(struct pairing *pairing, uint32_t end)
{
    for (uint32_t at = end; at > pairing->placed; at--)
        if (pairing->vm.walk->native[at - 1].role & PUC_COLLECTS)
            add(pairing, frame_marker(MARKER_GC), at, ACTIVITY_GC);
}

static void skip(struct pairing *pairing, struct puc_cursor *cursor)
{
    depend_on_unknown(&pairing->vm.walk->depends);
    puc_cursor_look(&pairing->vm, cursor);
    puc_cursor_shift(cursor);
}

static void show(struct pairing *pairing, struct puc_cursor *cursor, uint32_t at)
{
    struct walk *walk = pairing->vm.walk;
    const struct puc_call *call = &cursor->call;
    struct frame frame = {0};
    puc_cursor_look(&pairing->vm, cursor);
    mark_collector(pairing, at);
    if (!pairing->activity && !call->function.is_lua)
        puc_add_pattern(&pairing->vm, pairing->runtime, cursor, at);
    puc_cursor_depend(&pairing->vm, cursor);
    if (walk->settings->frames != FRAMES_NATIVE)
        frame = puc_name_frame(&pairing->vm, cursor);
    if (!call->function.is_lua && at && walk->native[at - 1].function == call->function.target)
        walk->native[at - 1].flags |= NATIVE_REPLACED;
    else if (!call->function.is_lua && !module_contains(pairing->vm.module, call->function.target))
        depend_on_unknown(&walk->depends); /* no native frame vouches for its module */
    add(pairing, frame, at, call->function.is_lua ? ACTIVITY_INTERPRETED : ACTIVITY_C);
    if (call->is_tail)
        add(pairing, frame_marker(MARKER_TAIL_CALL), at, ACTIVITY_INTERPRETED);
    pairing->calls++;
    puc_cursor_shift(cursor);
}

static bool is_at_c(const struct puc_cursor *cursor)
{
    return cursor->has_call && !cursor->call.function.is_lua;
}

/* The first native frame of a function from `at` up to `end`; or `end`. */
static uint32_t find_frame(const struct walk *walk, const struct puc_call *call, uint32_t at,
                           uint32_t end)
{
    while (at < end && walk->native[at].function != call->function.target)
        at++;
    return at < end ? at : end;
}

/* A C function that has ended in a tail call has no frame. Without sites, its caller is known as
 * the oldest frame that calls through a pointer. 0 if there is none. */
static __attribute__((cold, noinline)) uint32_t
find_pointer_call(const struct pairing *pairing, const struct puc_cursor *cursor, uint32_t end)
{
    const struct walk *walk = pairing->vm.walk;
    if (cursor->has_caller && !cursor->caller.function.is_lua)
        end = find_frame(walk, &cursor->caller, pairing->placed, end);
    for (uint32_t at = end; at > pairing->placed && at < walk->native_count; at--) {
        const struct native_frame *frame = &walk->native[at];
        if (module_contains(pairing->vm.module, frame->ip) && !(frame->role & PUC_HOLDS_JUMP) &&
            puc_code_calls_pointer(walk->memory, frame->ip))
            return at;
    }
    return 0;
}

/* Shows a C call that no anchor stands for, if its function is on the native stack up to `end`. */
static bool show_if_running(struct pairing *pairing, struct puc_cursor *cursor, uint32_t end)
{
    struct walk *walk = pairing->vm.walk;
    if (!is_at_c(cursor))
        return false;
    puc_cursor_look(&pairing->vm, cursor);
    uint32_t caller = find_frame(walk, &cursor->call, pairing->placed, end) + 1;
    if (caller > end)
        caller = pairing->vm.facts->site_count ? 0 : find_pointer_call(pairing, cursor, end);
    if (!caller)
        return false;
    if (!pairing->vm.facts->site_count && caller < walk->native_count)
        walk->native[caller].role |= PUC_DISPATCHES;
    show(pairing, cursor, caller);
    return true;
}

/* The newest call, if no native frame runs it, is being set up or taken down: its function's slot
 * may hold anything. */
static void show_unpaired(struct pairing *pairing, struct puc_cursor *cursor, uint32_t at)
{
    if (cursor->is_newest) {
        skip(pairing, cursor);
        return;
    }
    pairing->vm.walk->flags |= SAMPLE_APPROXIMATE;
    show(pairing, cursor, at);
}

static void pair_c(struct pairing *pairing, struct puc_cursor *cursor, uint32_t at)
{
    while (cursor->has_call && cursor->call.function.is_lua)
        show_unpaired(pairing, cursor, at ? at - 1 : 0);
    /* As in pcall(type), just before or after `type` runs. */
    puc_cursor_look(&pairing->vm, cursor);
    uint64_t callee = at ? pairing->vm.walk->native[at - 1].function : 0;
    if (cursor->is_newest && cursor->has_caller && cursor->caller.function.target == callee &&
        cursor->call.function.target != callee)
        show_unpaired(pairing, cursor, at);
    if (cursor->has_call)
        show(pairing, cursor, at);
}

/* Lua 5.4 makes a table without saving the pc, and may have moved it to another register. */
static __attribute__((cold, noinline)) void take_constructor_pc(const struct puc *vm,
                                                                struct puc_call *call, uint32_t at)
{
    for (unsigned i = 0; i < SAVED_COUNT; i++) {
        uint64_t pc = native_saved(vm->walk, &vm->walk->native[at], i);
        uint32_t code[2]; /* the instruction has an extra argument */
        if (puc_function_holds(&call->function, pc) && pc - call->function.code >= sizeof code &&
            memory_read(vm->memory, pc - sizeof code, code, sizeof code) &&
            (puc_opcode(vm, code[0]) == OP_NEW_TABLE || puc_opcode(vm, code[1]) == OP_NEW_TABLE))
            call->pc = pc;
    }
}

/* luaV_execute keeps the pc in a register, and saves it only before something can go wrong. */
static void take_live_pc(const struct puc *vm, struct puc_call *call, uint32_t at)
{
    const struct walk *walk = vm->walk;
    unsigned number = vm->facts->pc_register - 1u;
    uint64_t pc = 0;
    if (!at && number < CPU_REGISTER_COUNT && walk->registers.known >> number & 1)
        pc = walk->registers.value[number];
    for (unsigned i = 0; i < SAVED_COUNT; i++)
        if (saved_register_number(i) == number)
            pc = native_saved(walk, &walk->native[at], i);
    if (puc_function_holds(&call->function, pc))
        call->pc = pc;
    else if (walk->is_allocating && vm->layout->version == 504)
        take_constructor_pc(vm, call, at);
}

/* Whether the C call on top belongs to the next anchor: then this luaV_execute is returning. */
static __attribute__((cold, noinline)) bool
has_returned(struct pairing *pairing, const struct puc_cursor *cursor, uint32_t index)
{
    const struct puc *vm = &pairing->vm;
    const struct walk *walk = vm->walk;
    const struct puc_anchor *anchor = &pairing->anchors.items[index], *next = anchor + 1;
    bool is_last;
    while (!(is_last = puc_anchor_is_last(vm, &pairing->anchors, index++)) &&
           next->kind == PUC_PROTECTS)
        next++;
    if (!vm->facts->site_count) {
        uint32_t end = is_last ? next[-1].at : next->at;
        return find_frame(walk, &cursor->call, anchor->at, end) < end;
    }
    return !is_last && next->kind & PUC_CALLS_C &&
           walk->native[next->at - 1].function == cursor->call.function.target;
}

/* Without sites: a Lua call on top whose C caller is newer than this luaV_execute is not in one. */
static void skip_unstarted(struct pairing *pairing, struct puc_cursor *cursor, uint32_t end)
{
    if (pairing->vm.facts->site_count || !cursor->is_newest)
        return;
    puc_cursor_look(&pairing->vm, cursor);
    if (cursor->has_caller && cursor->call.function.is_lua && !cursor->caller.function.is_lua &&
        find_frame(pairing->vm.walk, &cursor->caller, pairing->placed, end) < end)
        skip(pairing, cursor);
}

static void name_service(struct pairing *pairing, uint64_t global)
{
    if (global != pairing->named_global)
        puc_name_service(&pairing->vm, pairing->named_global = global);
}

static bool join(struct pairing *pairing, const struct puc_cursor *cursor, uint32_t at)
{
    struct walk *walk = pairing->vm.walk;
    if (!walk->last.may_join || pairing->open_count > 1 || pairing->placed > at)
        return false;
    mark_collector(pairing, at);
    walk->native[at].flags |= walk->native[at].role & PUC_DISPATCHES ? NATIVE_DISPATCH : 0;
    uint64_t token = hash_word(hash_join(0, cursor->call.address), cursor->state.base_call);
    if (!last_stack_join(walk, token, at, 0))
        return false;
    pairing->activity = pairing->activity ? pairing->activity : ACTIVITY_INTERPRETED;
    pairing->calls++;
    name_service(pairing, cursor->state.global);
    name_service(pairing, walk->last.note);
    return true;
}

static void pair_lua(struct pairing *pairing, struct puc_cursor *cursor, uint32_t index)
{
    const struct puc_anchor *anchor = &pairing->anchors.items[index];
    skip_unstarted(pairing, cursor, anchor->at);
    while (is_at_c(cursor)) {
        if (show_if_running(pairing, cursor, anchor->at))
            continue;
        if (has_returned(pairing, cursor, index))
            return;
        show_unpaired(pairing, cursor, anchor->at);
    }
    if (cursor->has_call && cursor->is_newest && pairing->vm.walk->settings->lines)
        take_live_pc(&pairing->vm, &cursor->call, anchor->at);
    for (bool is_done = false;
         cursor->has_call && !is_done && !join(pairing, cursor, anchor->at);) {
        puc_cursor_look(&pairing->vm, cursor);
        is_done = cursor->call.is_entry;
        show(pairing, cursor, anchor->at);
    }
}

static bool is_resumed_at(const struct puc *vm, const struct puc_anchor *anchor, bool has_outer)
{
    if (vm->facts->execute && anchor->at + 1u < vm->walk->native_count)
        return (vm->walk->native[anchor->at + 1].role |
                (vm->facts->site_count ? 0 : vm->walk->native[anchor->at].role)) &
               PUC_RESUMES;
    return has_outer;
}

static void finish_state(struct pairing *pairing, struct puc_cursor *cursor,
                         const struct puc_anchor *anchor, bool has_outer)
{
    struct walk *walk = pairing->vm.walk;
    if (!pairing->vm.facts->execute || anchor->at == walk->native_count)
        walk->flags |= cursor->has_call ? SAMPLE_APPROXIMATE : 0;
    else if (cursor->is_newest && is_at_c(cursor) && !show_if_running(pairing, cursor, anchor->at))
        show_unpaired(pairing, cursor, anchor->at);
    while (cursor->has_call)
        if (!show_if_running(pairing, cursor, anchor->at))
            show(pairing, cursor, anchor->at);
    if (cursor->has_failed) {
        walk->flags |= SAMPLE_SCRIPT_FAILED;
        add(pairing, frame_marker(MARKER_UNWIND_FAILED), anchor->at, ACTIVITY_INTERPRETED);
    }
    if (is_resumed_at(&pairing->vm, anchor, has_outer))
        add(pairing, frame_marker(MARKER_COROUTINE), anchor->at, ACTIVITY_INTERPRETED);
    name_service(pairing, cursor->state.global);
    *cursor = pairing->open[--pairing->open_count];
}

/* Marks that were left in other states must be sure of this one, and of its newest call. */
static void depend_on_state(const struct puc *vm, const struct puc_anchor *anchor,
                            const struct puc_cursor *cursor)
{
    struct depends *depends = &vm->walk->depends;
    const struct puc_state *state = &cursor->state;
    if (!cursor->is_newest || state->status)
        depend_on_unknown(depends);
    depend_on_stack(depends, anchor->place, state->address);
    depend_on_word(depends, state->address + vm->layout->state.call, state->call);
    depend_on_word(depends, state->address + vm->layout->state.global, state->global);
    if (!vm->layout->call.previous)
        depend_on_word(depends, state->address + vm->layout->state.base_call, state->base_call);
}

static struct puc_cursor *cursor_for(struct pairing *pairing, const struct puc_anchor *anchor)
{
    struct walk *walk = pairing->vm.walk;
    struct puc_state *state = &pairing->anchors.seen;
    for (unsigned i = 0; i < pairing->open_count; i++)
        if (pairing->open[i].state.address == anchor->state)
            return &pairing->open[i];
    if (pairing->open_count == MAX_OPEN_STATES || !anchor->state ||
        (state->address != anchor->state && !puc_state_read(&pairing->vm, anchor->state, state))) {
        state->address = 0;
        depend_on_unknown(&walk->depends);
        return NULL;
    }
    struct puc_cursor *cursor = &pairing->open[pairing->open_count++];
    puc_cursor_begin(&pairing->vm, state, cursor);
    if (anchor != pairing->anchors.items)
        depend_on_state(&pairing->vm, anchor, cursor);
    return cursor;
}

/* The registers of a luaV_execute on its way in or out may still show the state that has resumed
 * its own. */
static struct puc_cursor *first_cursor(struct pairing *pairing, const struct puc_anchor *anchor)
{
    struct puc_cursor *cursor = cursor_for(pairing, anchor);
    if (anchor->at || anchor->kind != PUC_EXECUTES ||
        (cursor && cursor->has_call && cursor->call.function.is_lua) ||
        !puc_anchor_inherit(&pairing->vm, &pairing->anchors, 0))
        return cursor;
    pairing->open_count = 0;
    return cursor_for(pairing, anchor);
}

static void pair(struct pairing *pairing)
{
    const struct puc *vm = &pairing->vm;
    const struct puc_anchor *anchor;
    for (uint32_t i = 0; (anchor = puc_anchor(vm, &pairing->anchors, i)); i++) {
        struct puc_cursor *cursor = (i ? cursor_for : first_cursor)(pairing, anchor);
        if (cursor && !vm->walk->global) {
            vm->walk->global = cursor->state.global;
            vm->walk->state = cursor->state.address;
            vm->walk->state_runtime = pairing->runtime;
        }
        if (!cursor && anchor->kind != PUC_PROTECTS) {
            vm->walk->flags |= SAMPLE_SCRIPT_FAILED;
            add(pairing, frame_marker(MARKER_UNWIND_FAILED), anchor->at, ACTIVITY_INTERPRETED);
            return;
        }
        if (cursor && anchor->kind & PUC_CALLS_C)
            pair_c(pairing, cursor, anchor->at);
        if (cursor && anchor->kind & PUC_EXECUTES)
            pair_lua(pairing, cursor, i);
        if (vm->walk->last.has_joined)
            return;
        if (cursor && puc_anchor_is_last(vm, &pairing->anchors, i))
            finish_state(pairing, cursor, anchor, i + 1 < pairing->anchors.count);
    }
}

static void puc_walk(struct walk *walk, const struct runtime *runtime)
{
    struct pairing pairing;
    pairing.vm = puc_open(walk, runtime);
    pairing.runtime = runtime;
    pairing.placed = pairing.calls = pairing.open_count = 0;
    pairing.activity = ACTIVITY_OUTSIDE;
    pairing.named_global = 0;
    if (!pairing.vm.layout->version && !puc_proof_for_walk(&pairing.vm, runtime))
        return;
    puc_anchors_open(&pairing.vm, &pairing.anchors);
    pair(&pairing);
    if (walk->depends.is_open)
        walk->last.note = pairing.named_global; /* the outermost */
    if (!walk->last.has_joined)
        mark_collector(&pairing, walk->native_end); /* a host may call lua_gc itself */
    if (!walk->activity)
        walk->activity = pairing.activity;
    for (uint32_t at = 0; pairing.calls && at < walk->native_end; at++)
        if (walk->native[at].role & PUC_DISPATCHES)
            walk->native[at].flags |= NATIVE_DISPATCH;
}

static __attribute__((cold)) const char *puc_shortfall(const struct facts *facts)
{
    const struct puc_facts *own = (const void *)facts->data;
    return own->layout.version ? NULL : puc_facts_know_collector(own) ? "" : PUC_NO_COLLECTOR;
}

WALKER(puc_walker, .name = PUC_WALKER, .walk = puc_walk, .coroutines = &puc_coroutines,
       .find_heap = puc_find_heap, .read_labels = puc_read_labels, .shortfall = puc_shortfall);
