#include "preload/walk/luajit/machine.h"

#include "preload/walk/links.h"
#include "preload/walk/luajit/trace.h"

#include <string.h>

enum {
    WHOLE = 0,
    SWITCH_SAVES = 6,
};

/* The bytes of the C frame that lie above the stack pointer, at each byte of the code. */
static const uint8_t prologue_depths[] = {8, 16, 24, 24, 32, 32, 40, 40, 40, 40};
static const uint8_t epilogue_depths[] = {WHOLE, WHOLE, WHOLE, WHOLE, 40, 40, 32, 32, 24, 16, 8};

/* Leaves a C frame of which `depth` bytes are on the stack. */
static bool pop(const struct luajit *vm, const struct native_frame *frame, unsigned depth,
                struct native_frame *caller)
{
    static const uint8_t pushed[] = {SAVED_RBP, SAVED_RBX, SAVED_R15, SAVED_R14};
    struct rule rule = {.offset = (int32_t)(depth == WHOLE ? vm->facts->cframe.size : depth),
                        .return_slot = -1};
#pragma GCC unroll 4
    for (int i = 0; i < (int)sizeof pushed; i++) {
        rule.saved[pushed[i]] = (int8_t)(-2 - i);
        rule.pushed |= (saved_set)(((i + 2) * 8 <= rule.offset) << pushed[i]);
    }
    return native_link(vm->walk, &rule, frame->sp, frame, caller);
}

static bool pop_rbx(const struct luajit *vm, const struct native_frame *frame,
                    struct native_frame *caller)
{
    static const struct rule rule = {
        .offset = 16, .return_slot = -1, .saved[SAVED_RBX] = -2, .pushed = 1 << SAVED_RBX};
    return native_link(vm->walk, &rule, frame->sp, frame, caller);
}

bool luajit_machine_leave(const struct luajit *vm, const struct native_frame *frame,
                          enum luajit_zone_kind zone, uint64_t inside, struct native_frame *caller)
{
    switch (zone) {
    case LUAJIT_ZONE_PROLOGUE:
        return pop(vm, frame, prologue_depths[inside % sizeof prologue_depths], caller);
    case LUAJIT_ZONE_EPILOGUE:
        return pop(vm, frame, epilogue_depths[inside % sizeof epilogue_depths], caller);
    case LUAJIT_ZONE_ROUTINES:
        return pop(vm, frame, sizeof caller->ip, caller);
    case LUAJIT_ZONE_CPUID:
        return pop_rbx(vm, frame, caller);
    default:
        return pop(vm, frame, WHOLE, caller);
    }
}

bool luajit_machine_reach(const struct luajit *vm, const struct native_frame *frame,
                          struct luajit_sighting found, struct native_frame *caller)
{
    /* In a trace, r12 is in the middle and r13 beside it; else the first is a return address. */
    uint64_t words[3];
    if (!memory_read(vm->memory, found.cframe - 8, words, sizeof words) ||
        (!found.in_trace && (found.cframe == frame->sp || !luajit_in_interpreter(vm, words[0]))))
        return false;
    caller->sp = found.cframe;
    caller->ip = found.in_trace ? vm->interpreter + vm->facts->trace_caller : words[0];
    if (found.in_trace && !(frame->module && frame->flags & NATIVE_INTERRUPTED)) {
        caller->saved[SAVED_R13] = words[vm->is_narrow ? 2 : 0];
        caller->saved[SAVED_R12] = words[1];
        caller->known = 1 << SAVED_R12 | 1 << SAVED_R13;
    }
    return true;
}

/* Its return address lies under its spill slots. */
void luajit_machine_reach_trace(const struct luajit *vm, const struct native_frame *frame,
                                struct luajit_sighting found, struct native_frame *caller)
{
    (void)frame;
    uint64_t words[LUAJIT_TRACE_REACH / 8], low = found.cframe - sizeof words;
    struct luajit_trace trace;
    uint32_t number;
    if (!memory_u32(vm->memory, found.global + vm->facts->mode, &number) ||
        !luajit_read_trace(vm, found.global, number, &trace) ||
        !memory_read(vm->memory, low, words, sizeof words))
        return;
    for (unsigned end = LUAJIT_TRACE_REACH / 8 - 2; end; end -= 2) {
        if (words[end - 1] - trace.code >= trace.code_size)
            continue;
        caller->ip = words[end - 1];
        caller->sp = low + end * 8ull;
        caller->saved[SAVED_R14] = found.global + vm->facts->dispatch;
        caller->known = vm->is_narrow ? 0 : 1 << SAVED_R14;
        return;
    }
}

/* Pushes these, saves the stack pointer, loads another, and pops them and where to go on. */
static const uint8_t switch_saves[SWITCH_SAVES] = {SAVED_RBP, SAVED_RBX, SAVED_R12,
                                                   SAVED_R13, SAVED_R14, SAVED_R15};
static const uint8_t switch_code[] = {0x55, 0x53, 0x41, 0x54, 0x41, 0x55, 0x41, 0x56, 0x41, 0x57,
                                      0x48, 0x89, 0x27, 0x48, 0x8b, 0x26, 0x41, 0x5f, 0x41, 0x5e,
                                      0x41, 0x5d, 0x41, 0x5c, 0x5b, 0x5d, 0x59, 0xff, 0xe1};

/* The words of those that are on the stack, at each byte of the code. */
static const uint8_t switch_depths[sizeof switch_code] = {
    1, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7, 7, 7, 7, 7, 7, 7, 6, 6, 5, 5, 4, 4, 3, 2, 1, 0, 0};

static bool pop_switch(const struct luajit *vm, unsigned depth, struct native_frame *frame)
{
    uint64_t words[SWITCH_SAVES + 1];
    if (!memory_read(vm->memory, frame->sp, words, depth * sizeof *words))
        return false;
    frame->ip = words[depth - 1];
    frame->sp += depth * sizeof *words;
    for (unsigned i = 0; i + 1 < depth; i++) {
        frame->saved[switch_saves[i]] = words[depth - 2 - i];
        frame->known |= (saved_set)(1 << switch_saves[i]);
    }
    return true;
}

__attribute__((cold)) bool luajit_machine_leave_switch(const struct luajit *vm,
                                                       struct native_frame *frame,
                                                       struct native_frame *caller)
{
    const size_t size = sizeof switch_code;
    uint8_t code[2 * sizeof switch_code];
    size_t inside = 0;
    if (!memory_read(vm->memory, frame->ip - size, code, sizeof code))
        return false;
    while (inside < size && memcmp(code + size - inside, switch_code, size) != 0)
        inside++;
    if (inside == size)
        return false;
    frame->function = frame->ip - inside;
    memcpy(caller->saved, frame->saved, sizeof caller->saved);
    caller->known = frame->known;
    caller->sp = frame->sp;
    caller->ip = vm->walk->registers.value[CPU_RCX];
    return switch_depths[inside] ? pop_switch(vm, switch_depths[inside], caller)
                                 : frame == vm->walk->native;
}

__attribute__((cold)) bool luajit_machine_read_fiber(const struct luajit *vm, uint64_t sp,
                                                     struct native_frame *frame)
{
    *frame = (struct native_frame){.sp = sp};
    return pop_switch(vm, SWITCH_SAVES + 1, frame);
}
