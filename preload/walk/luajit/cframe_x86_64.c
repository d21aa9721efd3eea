#include "preload/walk/luajit/cframe.h"

#include <string.h>

enum {
    CFRAME_SIZE = sizeof(struct luajit_cframe),
    CFRAME_ALIGNMENT = 16,
    CHAIN_BUDGET = 256,
    /* How far below its C frame the stack pointer can be. */
    TRACE_REACH = 1536, /* spill slots, and the registers saved at an exit */
    SEARCH_REACH = 32 * 1024,
    FOREIGN_REACH = 128 * 1024,
    SEARCH_PIECE = 512,
    SMALL = 1 << 20,
};

/* The bytes of the C frame that lie above the stack pointer, at each byte of the code. */
static const uint8_t prologue_depths[] = {8, 16, 24, 24, 32, 32, 40, 40, 40, 40};
static const uint8_t epilogue_depths[] = {80, 80, 80, 80, 40, 40, 32, 32, 24, 16, 8};

static const struct luajit_zone *zone_at(const struct luajit *vm, const struct native_frame *frame)
{
    uint64_t offset = luajit_address_of(frame) - vm->interpreter;
    for (unsigned i = 0; i < LUAJIT_ZONES; i++) {
        const struct luajit_zone *zone = &vm->facts->zones[i];
        /* Of all the zones, only the exit makes a call. */
        if (zone->start <= offset && offset < zone->end &&
            (frame->flags & NATIVE_INTERRUPTED || zone->kind == LUAJIT_ZONE_TRACE_EXIT))
            return zone;
    }
    return NULL;
}

enum luajit_zone_kind luajit_zone_of(const struct luajit *vm, const struct native_frame *frame)
{
    const struct luajit_zone *zone = zone_at(vm, frame);
    return zone ? zone->kind : LUAJIT_ZONE_NONE;
}

/* Leaves a C frame of which `depth` bytes are on the stack. */
static bool pop(const struct luajit *vm, const struct native_frame *frame, unsigned depth,
                struct native_frame *caller)
{
    static const uint8_t pushed[] = {SAVED_RBP, SAVED_RBX, SAVED_R15, SAVED_R14};
    uint64_t words[1 + sizeof pushed];
    if (!memory_read(vm->memory, frame->sp + depth - sizeof words, words, sizeof words))
        return false;
    memcpy(caller->saved, frame->saved, sizeof caller->saved);
    caller->known = frame->known;
    caller->ip = words[sizeof pushed];
    caller->sp = frame->sp + depth;
    for (unsigned i = 0; i < sizeof pushed && (i + 2) * 8 <= depth; i++) {
        caller->saved[pushed[i]] = words[sizeof pushed - 1 - i];
        caller->known |= (uint8_t)(1 << pushed[i]);
    }
    return true;
}

static bool pop_rbx(const struct luajit *vm, const struct native_frame *frame,
                    struct native_frame *caller)
{
    struct native_frame popped = *frame;
    popped.sp += sizeof *popped.saved;
    popped.known |= 1 << SAVED_RBX;
    return memory_u64(vm->memory, frame->sp, &popped.saved[SAVED_RBX]) &&
           pop(vm, &popped, sizeof caller->ip, caller);
}

/* The state's innermost C frame at or above `sp`, if it is within reach; else 0. */
static uint64_t cframe_above(const struct luajit *vm, const struct luajit_state *state, uint64_t sp,
                             uint64_t reach)
{
    uint64_t cframe = state->cframe & ~(uint64_t)LUAJIT_CFRAME_BITS;
    for (unsigned i = 0; i < CHAIN_BUDGET && cframe && cframe < sp; i++) {
        if (!memory_u64(vm->memory, cframe + offsetof(struct luajit_cframe, previous), &cframe))
            return 0;
        cframe &= ~(uint64_t)LUAJIT_CFRAME_BITS;
    }
    return cframe - sp <= reach ? cframe : 0;
}

struct sighting {
    uint64_t cframe, global;
    bool in_trace;
};

static struct sighting sight_running(const struct luajit *vm, uint64_t global, uint64_t sp,
                                     uint64_t reach)
{
    uint64_t running[2];
    struct luajit_state state;
    if (!memory_is_pointer(global) ||
        !memory_read(vm->memory, global + vm->facts->running, running, sizeof running) ||
        !luajit_read_state(vm, running[0], &state) || state.global != global)
        return (struct sighting){0};
    return (struct sighting){cframe_above(vm, &state, sp, reach), global, running[1] != 0};
}

/* The interpreter and traces keep their VM in r14. Other code may have anything there, so the VM
 * that this thread last ran is tried first: a wrong guess costs a fault. */
static struct sighting sight(const struct luajit *vm, const struct native_frame *frame, uint64_t sp)
{
    const uint64_t *notes = luajit_notes(vm);
    uint64_t global = frame->known & 1 << SAVED_R14 ? frame->saved[SAVED_R14] : 0;
    global -= vm->facts->dispatch;
    struct sighting found = {0};
    if (notes[LUAJIT_NOTE_THREAD] && notes[LUAJIT_NOTE_THREAD] == vm->walk->thread_pointer)
        found = sight_running(vm, notes[LUAJIT_NOTE_GLOBAL], sp, FOREIGN_REACH);
    if (found.cframe && (found.in_trace || global == notes[LUAJIT_NOTE_GLOBAL]) &&
        found.cframe - sp <= TRACE_REACH)
        return found;
    struct sighting nearer = sight_running(vm, global, sp, FOREIGN_REACH);
    return nearer.cframe && (!found.cframe || nearer.cframe < found.cframe) ? nearer : found;
}

void luajit_cframe_remember(const struct luajit *vm, uint64_t global)
{
    uint64_t *notes = luajit_notes(vm);
    notes[LUAJIT_NOTE_THREAD] = vm->walk->thread_pointer;
    notes[LUAJIT_NOTE_GLOBAL] = global;
}

/* A C frame has its two small numbers just below its state. */
static bool could_be_cframe(uint64_t numbers, uint64_t state)
{
    return memory_is_pointer(state) && (uint32_t)(numbers + SMALL) < 2 * SMALL &&
           (uint32_t)((numbers >> 32) + SMALL) < 2 * SMALL;
}

uint64_t luajit_cframe_scan(const struct luajit *vm, uint64_t sp, uint64_t end,
                            struct luajit_state *state)
{
    uint64_t words[1 + SEARCH_PIECE / 8] = {0}; /* the first is the last of the piece before */
    for (uint64_t piece = sp / SEARCH_PIECE * SEARCH_PIECE; piece < end + CFRAME_SIZE;
         piece += SEARCH_PIECE) {
        words[0] = words[SEARCH_PIECE / 8];
        if (!memory_read(vm->memory, piece, words + 1, SEARCH_PIECE))
            break;
        for (unsigned i = 0; i < SEARCH_PIECE / 8; i += CFRAME_ALIGNMENT / 8) {
            uint64_t cframe = piece + i * 8ull - offsetof(struct luajit_cframe, state);
            if (could_be_cframe(words[i], words[i + 1]) && cframe >= sp && cframe < end &&
                luajit_read_state(vm, words[i + 1], state) &&
                cframe_above(vm, state, cframe, 0) == cframe)
                return cframe;
        }
    }
    return 0;
}

/* For a blocked thread, or under code that has its own use for r14. */
static struct sighting sight_blindly(const struct luajit *vm, uint64_t sp)
{
    struct luajit_state state;
    uint64_t cframe = luajit_cframe_scan(vm, sp, sp + FOREIGN_REACH, &state);
    if (!cframe)
        return (struct sighting){0};
    return (struct sighting){cframe, state.global, sight_running(vm, state.global, sp, 0).in_trace};
}

/* From far below a trace to the trace, whose return address lies under its spill slots. */
static bool hop_to_trace(const struct luajit *vm, struct sighting found,
                         struct native_frame *caller)
{
    uint64_t words[TRACE_REACH / 8], low = found.cframe - sizeof words;
    struct luajit_trace trace;
    uint32_t number;
    if (!memory_u32(vm->memory, found.global + vm->facts->mode, &number) ||
        !luajit_read_trace(vm, found.global, number, &trace) ||
        !memory_read(vm->memory, low, words, sizeof words))
        return false;
    for (unsigned end = TRACE_REACH / 8 - 2; end; end -= CFRAME_ALIGNMENT / 8) {
        if (words[end - 1] - trace.code >= trace.code_size)
            continue;
        caller->ip = words[end - 1];
        caller->sp = low + end * 8ull;
        caller->saved[SAVED_R14] = found.global + vm->facts->dispatch;
        caller->known = 1 << SAVED_R14;
        return true;
    }
    return false;
}

/* From code without unwind tables to the C frame above it. */
static bool hop(const struct luajit *vm, const struct native_frame *frame,
                struct native_frame *caller)
{
    struct sighting found = sight(vm, frame, frame->sp);
    if (!found.cframe)
        found = sight_blindly(vm, frame->sp);
    uint64_t words[2]; /* in a trace, r13 and r12; else the first is a return address */
    if (!found.cframe || !memory_read(vm->memory, found.cframe - 8, words, sizeof words))
        return false;
    bool is_trace = frame->module || found.in_trace;
    if (!is_trace && (found.cframe == frame->sp || !luajit_in_interpreter(vm, words[0])))
        return false;

    /* Another compiler's code, such as a regular expression's: the C calls up to it are lost. */
    bool is_far = found.cframe - frame->sp > TRACE_REACH;
    if ((!is_trace || is_far) && !vm->walk->native_gap)
        vm->walk->native_gap = vm->walk->native_count;
    if (is_trace && is_far && hop_to_trace(vm, found, caller))
        return true;

    caller->sp = found.cframe;
    caller->ip = is_trace ? vm->interpreter + vm->facts->trace_caller : words[0];
    if (is_trace && !(frame->module && frame->flags & NATIVE_INTERRUPTED)) {
        caller->saved[SAVED_R13] = words[0];
        caller->saved[SAVED_R12] = words[1];
        caller->known = 1 << SAVED_R12 | 1 << SAVED_R13;
    }
    return true;
}

bool luajit_step(struct walk *walk, const struct runtime *runtime, struct native_frame *frame,
                 struct native_frame *caller)
{
    struct luajit vm = luajit_open(walk, runtime);
    if (!frame->module)
        return hop(&vm, frame, caller);
    uint64_t address = luajit_address_of(frame);
    if (!luajit_in_interpreter(&vm, address))
        return false;
    frame->function = vm.interpreter;

    const struct luajit_zone *zone = zone_at(&vm, frame);
    uint64_t inside = zone ? address - vm.interpreter - zone->start : 0;
    switch (zone ? zone->kind : LUAJIT_ZONE_NONE) {
    case LUAJIT_ZONE_PROLOGUE:
        return pop(&vm, frame, prologue_depths[inside % sizeof prologue_depths], caller);
    case LUAJIT_ZONE_EPILOGUE:
        return pop(&vm, frame, epilogue_depths[inside % sizeof epilogue_depths], caller);
    case LUAJIT_ZONE_ROUTINES:
        return pop(&vm, frame, sizeof caller->ip, caller);
    case LUAJIT_ZONE_CPUID:
        return pop_rbx(&vm, frame, caller);
    case LUAJIT_ZONE_TRACE_ENTRY:
    case LUAJIT_ZONE_TRACE_EXIT:
        return hop(&vm, frame, caller);
    default:
        return pop(&vm, frame, CFRAME_SIZE, caller);
    }
}

uint64_t luajit_cframe_search(const struct luajit *vm, const struct native_frame *frame,
                              uint64_t sp)
{
    struct luajit_state state;
    uint64_t running = sight(vm, frame, sp).cframe;
    uint64_t nearer = luajit_cframe_scan(vm, sp, running ? running : sp + SEARCH_REACH, &state);
    return nearer ? nearer : running;
}
