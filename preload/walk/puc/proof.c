#include "preload/walk/puc/proof.h"

#include "preload/walk/names.h"
#include "preload/walk/puc/heap.h"
#include "preload/walk/puc/search.h"

enum {
    RUNNING = 0,
    IDLE_OR_NOT = -1,  /* in place of a status: its calls are not looked at */
    GLOBAL_WORDS = 64, /* reach the names of the metamethods */
    LIST_WORDS = 32,   /* reach the list of objects */
    STACK_SLACK = 256 * PUC_VALUE_SIZE,
    PUSHED_BELOW = 1024,  /* of a frame's registers, by its callees */
    FAILURES_TO_WARN = 3, /* one may only have met a stack that was being moved */
};

struct notes {
    uint64_t fingerprint, layout_plus_one, failures;
} __attribute__((may_alias));

/* Every VM has these two strings side by side, whichever libraries it has opened. */
static bool global_agrees(const struct puc *vm, uint64_t global)
{
    uint64_t words[GLOBAL_WORDS];
    struct puc_value registry;
    if (!puc_value_read(vm, global + vm->layout->global_registry, &registry) ||
        !puc_value_is(registry, PUC_TYPE_TABLE) ||
        !memory_read(vm->memory, global, words, sizeof words))
        return false;
    struct heap heap = puc_heap_of_tables(vm, global);
    for (unsigned i = 0; i + 1 < GLOBAL_WORDS; i++)
        if (heap_name_is(&heap, words[i], "__index") &&
            heap_name_is(&heap, words[i + 1], "__newindex"))
            return true;
    return false;
}

/* The first CallInfo is a C function's, at the bottom of the stack. */
static bool state_agrees(const struct puc *vm, const struct puc_state *state)
{
    const struct puc_layout *layout = vm->layout;
    uint8_t bytes[PUC_OBJECT_SIZE];
    return state->stack <= state->top && state->top <= state->stack_last + STACK_SLACK &&
           memory_is_pointer(state->base_call) &&
           memory_read(vm->memory, state->base_call, bytes, layout->call.size) &&
           bytes_u64(bytes, layout->call.function) == state->stack &&
           (!layout->call.previous || !bytes_u64(bytes, layout->call.previous)) &&
           (!layout->call.is_c || bytes_u32(bytes, layout->call.status) & layout->call.is_c) &&
           global_agrees(vm, state->global);
}

/* A function that was stripped has neither a source nor lines. */
static bool function_agrees(const struct puc *vm, const struct puc_call *call)
{
    const struct puc_function *function = &call->function;
    uint32_t line = puc_function_line(vm, function, call->pc);
    return (!function->source || puc_string_text(vm, function->source)) &&
           function->first_line <= function->last_line &&
           (!line || !function->first_line ||
            (function->first_line <= line && line <= function->last_line));
}

/* Some releases differ only in the flag that a Lua call has when C has made it. */
static bool calls_agree(const struct puc *vm, const struct puc_state *state)
{
    struct puc_cursor cursor;
    bool has_lua = false, is_flagged = true;
    for (puc_cursor_open(vm, state, &cursor); cursor.has_call; puc_cursor_advance(vm, &cursor)) {
        bool is_lua = cursor.call.function.is_lua;
        bool is_from_c = !cursor.has_caller || !cursor.caller.function.is_lua;
        if (is_lua && (!function_agrees(vm, &cursor.call) || (is_from_c && !is_flagged)))
            return false;
        has_lua |= is_lua;
        is_flagged = cursor.caller.is_entry;
    }
    return has_lua && !cursor.has_failed;
}

/* The newest first: its flags say more, and so are sooner refuted. */
bool puc_proof_by_calls(struct puc *vm, uint64_t address, int status)
{
    struct puc_state state;
    uint8_t tag;
    if (!memory_u8(vm->memory, address + PUC_OBJECT_TAG, &tag) || tag != PUC_TYPE_THREAD)
        return false;
    for (size_t i = puc_layout_count; i-- > 0;) {
        vm->layout = &puc_layouts[i];
        if ((!vm->facts->version || vm->facts->version == vm->layout->version) &&
            puc_state_read(vm, address, &state) &&
            (status == IDLE_OR_NOT || state.status == status) && state_agrees(vm, &state) &&
            (status == IDLE_OR_NOT || calls_agree(vm, &state)))
            return true;
    }
    return false;
}

bool puc_proof_by_state(struct puc *vm, uint64_t address)
{
    return puc_proof_by_calls(vm, address, IDLE_OR_NOT);
}

static bool try_word(uint64_t word, uint64_t place, void *vm)
{
    (void)place;
    return puc_proof_by_calls(vm, word, RUNNING);
}

static bool try_frame(struct puc *vm, const struct native_frame *frame)
{
    uint64_t saved[SAVED_COUNT];
    native_all_saved(vm->walk, frame, saved);
    for (unsigned i = 0; i < SAVED_COUNT; i++)
        if (memory_is_pointer(saved[i]) && puc_proof_by_calls(vm, saved[i], RUNNING))
            return true;
    uint64_t leaf = vm->walk->native[0].sp;
    return puc_search_stack(vm, frame->sp - leaf > PUSHED_BELOW ? frame->sp - PUSHED_BELOW : leaf,
                            try_word, vm);
}

static __attribute__((cold, noinline)) bool prove(struct puc *vm, struct notes *notes)
{
    struct walk *walk = vm->walk;
    const struct native_frame *frame = walk->native, *end = frame + walk->native_count;
    while (frame < end && !puc_search_executes(vm, frame))
        frame++;
    bool is_hidden = !vm->facts->execute || walk->flags & SAMPLE_NATIVE_FAILED;
    if (frame == end && (!is_hidden || !walk->native_count))
        return false;
    if (try_frame(vm, frame < end ? frame : walk->native)) {
        notes->layout_plus_one = (uint64_t)(vm->layout - puc_layouts) + 1;
        if (!puc_facts_know_collector(vm->facts))
            names_warn(walk, PUC_NO_COLLECTOR);
        return true;
    }
    if (frame == end)
        return false;
    walk->flags |= SAMPLE_SCRIPT_FAILED;
    walk_add(walk, frame_marker(MARKER_UNWIND_FAILED), (uint32_t)(frame - walk->native) + 1);
    walk->activity = walk->activity ? walk->activity : ACTIVITY_INTERPRETED;
    if (++notes->failures >= FAILURES_TO_WARN)
        names_warn(walk, "a running Lua gets native frames only: " PUC_UNKNOWN_LAYOUT);
    return false;
}

bool puc_proof_recall(struct puc *vm, const struct runtime *runtime)
{
    struct notes *notes = (struct notes *)vm->walk->notes[runtime->index];
    if (notes->fingerprint != vm->module->fingerprint)
        *notes = (struct notes){.fingerprint = vm->module->fingerprint};
    if (notes->layout_plus_one - 1 >= puc_layout_count)
        return false;
    vm->layout = &puc_layouts[notes->layout_plus_one - 1];
    return true;
}

bool puc_proof_for_walk(struct puc *vm, const struct runtime *runtime)
{
    return puc_proof_recall(vm, runtime) ||
           prove(vm, (struct notes *)vm->walk->notes[runtime->index]);
}

static bool is_object(const struct puc *vm, uint64_t address)
{
    uint8_t tag;
    return memory_is_pointer(address) && memory_u8(vm->memory, address + PUC_OBJECT_TAG, &tag) &&
           (tag & PUC_TYPE_MASK) >= PUC_TYPE_STRING;
}

/* It is the first that leads to the registry. Those after it point into its middle. */
uint16_t puc_proof_find_objects(const struct puc *vm, const struct puc_state *state)
{
    uint64_t words[LIST_WORDS], registry;
    if (!memory_read(vm->memory, state->global, words, sizeof words) ||
        !memory_u64(vm->memory, state->global + vm->layout->global_registry, &registry))
        return 0;
    for (unsigned i = 1; i < LIST_WORDS; i++) {
        if (!is_object(vm, words[i]))
            continue;
        /* `behind` follows at half the speed, and so meets `object` in a ring. */
        uint64_t object = words[i], behind = object;
        for (unsigned step = 0;
             step < PUC_MAX_OBJECTS && memory_is_pointer(object) &&
             memory_u64(vm->memory, object + PUC_OBJECT_NEXT, &object) && object != behind;
             step++) {
            if (object == registry)
                return (uint16_t)(i * sizeof *words);
            if (step % 2 && !memory_u64(vm->memory, behind + PUC_OBJECT_NEXT, &behind))
                break;
        }
    }
    return 0;
}
