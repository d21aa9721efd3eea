#include "preload/walk/luajit/cframe.h"

#include "preload/walk/luajit/machine.h"

enum {
    CFRAME_ALIGNMENT = 16,
    CHAIN_BUDGET = 256,
    /* How far below its C frame the stack pointer can be. */
    SEARCH_REACH = 32 * 1024,
    FOREIGN_REACH = 128 * 1024,
    SEARCH_PIECE = 512,
    USUAL_TRACE_REACH = 512, /* few traces have more spill slots */
};

bool luajit_read_cframe(const struct luajit *vm, uint64_t address, struct luajit_cframe *cframe)
{
    const struct luajit_cframe_layout *at = &vm->facts->cframe;
    uint8_t bytes[UINT8_MAX + sizeof(uint64_t)];
    if (!memory_read(vm->memory, address, bytes, at->size))
        return false;
    struct memory_word *word = vm->walk ? depends_add(&vm->walk->depends, 3) : NULL;
    if (word) {
        word[0] = (struct memory_word){address + at->state, bytes_u64(bytes, at->state)};
        word[1] = (struct memory_word){address + at->previous, bytes_u64(bytes, at->previous)};
        word[2] = (struct memory_word){address + at->results, bytes_u64(bytes, at->results)};
    }
    *cframe = (struct luajit_cframe){.state = luajit_reference(vm, bytes_u64(bytes, at->state)),
                                     .pc = luajit_reference(vm, bytes_u64(bytes, at->pc)),
                                     .previous = bytes_u64(bytes, at->previous),
                                     .results = (int32_t)bytes_u32(bytes, at->results)};
    return true;
}

static const struct luajit_zone *zone_at(const struct luajit *vm, const struct native_frame *frame)
{
    uint64_t offset = native_address(frame) - vm->interpreter;
    for (unsigned i = 0; i < LUAJIT_ZONES; i++) {
        const struct luajit_zone *zone = &vm->facts->zones[i];
        /* Of all the zones, only the exit makes a call, and an old build's power. */
        if (zone->start <= offset && offset < zone->end &&
            (frame->flags & NATIVE_INTERRUPTED || zone->kind == LUAJIT_ZONE_TRACE_EXIT ||
             (!CPU_HAS_LINK_REGISTER && zone->kind == LUAJIT_ZONE_ROUTINES)))
            return zone;
    }
    return NULL;
}

enum luajit_zone_kind luajit_zone_of(const struct luajit *vm, const struct native_frame *frame)
{
    const struct luajit_zone *zone = zone_at(vm, frame);
    return zone ? zone->kind : LUAJIT_ZONE_NONE;
}

/* The state's innermost C frame at or above `sp`, if it is within reach; else 0. */
static uint64_t cframe_above(const struct luajit *vm, const struct luajit_state *state, uint64_t sp,
                             uint64_t reach)
{
    uint64_t cframe = state->cframe & ~(uint64_t)LUAJIT_CFRAME_BITS;
    for (unsigned i = 0; i < CHAIN_BUDGET && cframe && cframe < sp; i++) {
        if (!memory_u64(vm->memory, cframe + vm->facts->cframe.previous, &cframe))
            return 0;
        cframe &= ~(uint64_t)LUAJIT_CFRAME_BITS;
    }
    return cframe - sp <= reach ? cframe : 0;
}

static struct luajit_sighting sight_running(const struct luajit *vm, uint64_t global, uint64_t sp,
                                            uint64_t reach)
{
    struct luajit_running running;
    struct luajit_state state;
    if (!memory_is_pointer(global) || !luajit_read_running(vm, global, &running) ||
        !luajit_read_state(vm, running.state, &state) || state.global != global)
        return (struct luajit_sighting){0};
    return (struct luajit_sighting){cframe_above(vm, &state, sp, reach), global,
                                    running.trace_base != 0};
}

/* The interpreter and wide traces keep their VM in a register. Other code may have anything there,
 * so the VM that this thread last ran is tried first: a wrong guess costs a fault. */
static struct luajit_sighting sight(const struct luajit *vm, const struct native_frame *frame,
                                    uint64_t sp)
{
    const uint64_t *notes = luajit_notes(vm);
    uint64_t global = native_saved(vm->walk, frame, LUAJIT_DISPATCH_REGISTER) -
                      (LUAJIT_HOLDS_DISPATCH ? vm->facts->dispatch : 0);
    struct luajit_sighting found = {0};
    if (notes[LUAJIT_NOTE_THREAD] && notes[LUAJIT_NOTE_THREAD] == vm->walk->thread_pointer)
        found = sight_running(vm, notes[LUAJIT_NOTE_GLOBAL], sp, FOREIGN_REACH);
    if (found.cframe && (found.in_trace || global == notes[LUAJIT_NOTE_GLOBAL]) &&
        found.cframe - sp <= LUAJIT_TRACE_REACH)
        return found;
    struct luajit_sighting nearer = sight_running(vm, global, sp, FOREIGN_REACH);
    return nearer.cframe && (!found.cframe || nearer.cframe < found.cframe) ? nearer : found;
}

void luajit_cframe_remember(const struct luajit *vm, uint64_t global)
{
    uint64_t *notes = luajit_notes(vm);
    notes[LUAJIT_NOTE_THREAD] = vm->walk->thread_pointer;
    notes[LUAJIT_NOTE_GLOBAL] = global;
}

uint64_t luajit_cframe_scan(const struct luajit *vm, uint64_t sp, uint64_t end,
                            struct luajit_state *state)
{
    uint64_t words[1 + SEARCH_PIECE / 8] = {0}; /* the first is the last of the piece before */
    const unsigned offset = vm->facts->cframe.state;
    for (uint64_t piece = sp / SEARCH_PIECE * SEARCH_PIECE; piece < end + offset;
         piece += SEARCH_PIECE) {
        words[0] = words[SEARCH_PIECE / 8];
        if (!memory_read(vm->memory, piece, words + 1, SEARCH_PIECE))
            break;
        for (unsigned i = offset % CFRAME_ALIGNMENT / 8; i < SEARCH_PIECE / 8;
             i += CFRAME_ALIGNMENT / 8) {
            uint64_t cframe = piece + i * 8ull - offset;
            uint64_t address = luajit_reference(vm, words[i + 1]);
            if (memory_is_pointer(address) && luajit_could_precede_state(words[i]) &&
                cframe >= sp && cframe < end && luajit_read_state(vm, address, state) &&
                cframe_above(vm, state, cframe, 0) == cframe)
                return cframe;
        }
    }
    return 0;
}

/* For a blocked thread, or under code that has its own use for that register. */
static struct luajit_sighting sight_blindly(const struct luajit *vm, uint64_t sp, uint64_t end)
{
    struct luajit_state state;
    uint64_t cframe = luajit_cframe_scan(vm, sp, end, &state);
    if (!cframe)
        return (struct luajit_sighting){0};
    return (struct luajit_sighting){cframe, state.global,
                                    sight_running(vm, state.global, sp, 0).in_trace};
}

/* From code without unwind tables to the C frame above it. */
static bool hop(const struct luajit *vm, const struct native_frame *frame,
                struct native_frame *caller)
{
    struct luajit_sighting found = sight(vm, frame, frame->sp);
    /* A narrow trace does not tell its VM, which may have been called by the one that was found. */
    if (!found.cframe || (vm->is_narrow && !found.in_trace && !frame->module)) {
        struct luajit_sighting nearer =
            sight_blindly(vm, frame->sp, found.cframe ? found.cframe : frame->sp + FOREIGN_REACH);
        found = nearer.cframe ? nearer : found;
    }
    found.in_trace |= frame->module != NULL;
    if (!found.cframe || !luajit_machine_reach(vm, frame, found, caller))
        return false;

    /* Another compiler's code, such as a regular expression's: the C calls up to it are left
     * as a gap, which the native walk tries to close. PCRE's code is near to the C frame
     * when it has been given a stack of its own. */
    uint64_t distance = found.cframe - frame->sp;
    bool is_far =
        distance > LUAJIT_TRACE_REACH ||
        (distance > USUAL_TRACE_REACH && !frame->module && frame->flags & NATIVE_INTERRUPTED &&
         luajit_machine_is_foreign(vm, found.global, frame));
    if ((!found.in_trace || is_far) && !vm->walk->native_gap)
        vm->walk->native_gap = vm->walk->native_count;
    if (found.in_trace && is_far)
        luajit_machine_reach_trace(vm, frame, found, caller);
    return true;
}

static __attribute__((noinline)) bool step(struct walk *walk, const struct runtime *runtime,
                                           struct native_frame *frame, struct native_frame *caller)
{
    struct luajit vm = luajit_open(walk, runtime);
    if (!frame->module)
        return hop(&vm, frame, caller);
    uint64_t address = native_address(frame);
    if (!luajit_in_interpreter(&vm, address))
        return !frame->function && vm.facts->has_fibers && frame->flags & NATIVE_INTERRUPTED &&
               module_contains(&runtime->module, address) &&
               luajit_machine_leave_switch(&vm, frame, caller);
    frame->function = vm.interpreter;

    const struct luajit_zone *zone = zone_at(&vm, frame);
    if (!zone)
        return luajit_machine_leave(&vm, frame, LUAJIT_ZONE_NONE, 0, caller);
    if (zone->kind == LUAJIT_ZONE_TRACE_ENTRY || zone->kind == LUAJIT_ZONE_TRACE_EXIT)
        return hop(&vm, frame, caller);
    return luajit_machine_leave(&vm, frame, zone->kind, address - vm.interpreter - zone->start,
                                caller);
}

bool luajit_step(struct walk *walk, const struct runtime *runtime, struct native_frame *frame,
                 struct native_frame *caller)
{
    const struct luajit_facts *facts = (const struct luajit_facts *)runtime->facts->data;
    uint64_t offset = native_address(frame) - runtime->module.base - facts->interpreter;
    return (!frame->function || offset < facts->interpreter_size) &&
           step(walk, runtime, frame, caller);
}

uint64_t luajit_cframe_search(const struct luajit *vm, const struct native_frame *frame,
                              uint64_t sp)
{
    struct luajit_state state;
    uint64_t running = sight(vm, frame, sp).cframe;
    uint64_t nearer = luajit_cframe_scan(vm, sp, running ? running : sp + SEARCH_REACH, &state);
    return nearer ? nearer : running;
}
