#include "preload/walk/luajit/machine.h"

#include <string.h>

enum {
    OPCODE_STORE = 0x89
};

/* The bytes of the C frame that lie above the stack pointer, at each byte of the code. */
static const uint8_t prologue_depths[] = {8, 16, 24, 24, 32, 32, 40, 40, 40, 40};
static const uint8_t epilogue_depths[] = {80, 80, 80, 80, 40, 40, 32, 32, 24, 16, 8};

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
        caller->known |= (saved_set)(1 << pushed[i]);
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
        return pop(vm, frame, sizeof(struct luajit_cframe), caller);
    }
}

bool luajit_machine_reach(const struct luajit *vm, const struct native_frame *frame,
                          struct luajit_sighting found, struct native_frame *caller)
{
    uint64_t words[2]; /* in a trace, r13 and r12; else the first is a return address */
    if (!memory_read(vm->memory, found.cframe - 8, words, sizeof words) ||
        (!found.in_trace && (found.cframe == frame->sp || !luajit_in_interpreter(vm, words[0]))))
        return false;
    caller->sp = found.cframe;
    caller->ip = found.in_trace ? vm->interpreter + vm->facts->trace_caller : words[0];
    if (found.in_trace && !(frame->module && frame->flags & NATIVE_INTERRUPTED)) {
        caller->saved[SAVED_R13] = words[0];
        caller->saved[SAVED_R12] = words[1];
        caller->known = 1 << SAVED_R12 | 1 << SAVED_R13;
    }
    return true;
}

/* Its return address lies under its spill slots. */
void luajit_machine_reach_trace(const struct luajit *vm, struct luajit_sighting found,
                                struct native_frame *caller)
{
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
        caller->known = 1 << SAVED_R14;
        return;
    }
}

/* mov dword [r14 + offset], number */
uint32_t luajit_machine_announced(const struct luajit *vm, const uint8_t *code, unsigned *at)
{
    uint8_t store[LUAJIT_ANNOUNCEMENT_SIZE - sizeof(uint32_t)] = {0x41, 0xc7, 0x86};
    int32_t offset = vm->facts->mode - vm->facts->dispatch;
    memcpy(store + sizeof store - sizeof offset, &offset, sizeof offset);
    for (unsigned i = *at; i--;) {
        if (code[i + 1] == store[1] && memcmp(code + i, store, sizeof store) == 0) {
            *at = i;
            return bytes_u32(code, i + sizeof store);
        }
    }
    return 0;
}

/* mov [r14 + offset], register */
bool luajit_machine_stores_base(const struct luajit *vm, const uint8_t *code, size_t size)
{
    int32_t offset = vm->facts->running + LUAJIT_SLOT - vm->facts->dispatch;
    for (size_t at = 2; at + sizeof offset <= size; at++)
        if (code[at - 2] == OPCODE_STORE && (int32_t)bytes_u32(code, at) == offset)
            return true;
    return false;
}

/* test byte [r14 + offset], 0x80; jne exit */
bool luajit_machine_has_marker(const uint8_t *code, size_t size)
{
    static const uint8_t test[] = {0x41, 0xf6, 0x86}, jump[] = {0x80, 0x0f, 0x85};
    const size_t half = sizeof test + sizeof(int32_t);
    for (size_t at = 0; at + 2 * half <= size; at++)
        if (code[at + 1] == test[1] && memcmp(code + at, test, sizeof test) == 0 &&
            memcmp(code + at + half, jump, sizeof jump) == 0)
            return true;
    return false;
}
