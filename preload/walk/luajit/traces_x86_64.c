/* The machine code of traces. A wide one reaches the global state through r14, a narrow one by its
 * address. Either takes three bytes and an operand of four. */
#include "preload/walk/luajit/machine.h"
#include "preload/walk/luajit/trace.h"

#include <string.h>

enum {
    PIECE = 256,
    MAX_CODE_SIZE = 64 * 1024,
    MAX_HEAD_SIZE = 256, /* the code that comes before a trace announces itself */
    GUARD_REACH = 4096,

    OPERAND_AT = 3,
    ANNOUNCEMENT_SIZE = 11,
    MARKER_TEST_SIZE = 8,
    BRANCH_SIZE = 6,

    OPCODE_STORE = 0x89,
    OPCODE_PUSH = 0x6a,
    OPCODE_SKIP = 0xeb,
    OPCODE_ESCAPE = 0x0f,
    OPCODE_BRANCH = 0x80, /* after the escape, with a condition in its low half */
    ABSOLUTE = 0x25,      /* the last byte before such an address */
};

static uint32_t operand_for(const struct luajit *vm, uint64_t global, uint16_t field)
{
    return (uint32_t)(vm->is_narrow ? global + field : (uint64_t)(field - vm->facts->dispatch));
}

/* Every trace soon announces itself: it stores its number in the mode. Finding that reads less than
 * a search of all traces. Looks from `high` down to `low`. */
static bool find_announced(const struct luajit *vm, uint64_t global, uint64_t address, uint64_t low,
                           uint64_t high, struct luajit_trace *trace)
{
    uint8_t code[PIECE + ANNOUNCEMENT_SIZE] = {0}, store[OPERAND_AT + sizeof(uint32_t)];
    uint32_t mode = operand_for(vm, global, vm->facts->mode);
    memcpy(store, vm->is_narrow ? "\xc7\x04\x25" : "\x41\xc7\x86", OPERAND_AT);
    memcpy(store + OPERAND_AT, &mode, sizeof mode);
    for (uint64_t piece = high / PIECE * PIECE; piece + PIECE > low && piece; piece -= PIECE) {
        memcpy(code + PIECE, code, ANNOUNCEMENT_SIZE);
        if (!memory_read(vm->memory, piece, code, PIECE))
            return false;
        for (unsigned at = PIECE; at--;) {
            if (code[at + 2] != store[2] || memcmp(code + at, store, sizeof store) != 0)
                continue;
            if (luajit_read_trace_at(vm, global, bytes_u32(code, at + sizeof store), address,
                                     trace))
                return true;
            if (piece + at < address)
                return false;
        }
    }
    return false;
}

static bool find_by_head(const struct luajit *vm, uint64_t global, uint64_t address,
                         struct luajit_trace *trace)
{
    uint64_t high = address + MAX_HEAD_SIZE, page_end = address | (CPU_MIN_PAGE - 1);
    return find_announced(vm, global, address, address, high < page_end ? high : page_end, trace);
}

/* The mode does not name the trace in its first instructions, nor while the collector runs. */
bool luajit_machine_find_trace(const struct luajit *vm, uint64_t global, int32_t mode,
                               const struct native_frame *frame, struct luajit_trace *trace)
{
    uint64_t address = native_address(frame);
    if (mode > 0 && luajit_read_trace_at(vm, global, (uint32_t)mode, address, trace))
        return true;
    if (frame->flags & NATIVE_INTERRUPTED)
        return find_by_head(vm, global, address, trace);
    return mode < 0 && find_announced(vm, global, address, address - MAX_CODE_SIZE, address, trace);
}

__attribute__((cold)) bool luajit_machine_is_foreign(const struct luajit *vm, uint64_t global,
                                                     const struct native_frame *frame)
{
    struct luajit_trace trace;
    uint32_t number;
    return memory_u32(vm->memory, global + vm->facts->mode, &number) &&
           luajit_read_trace(vm, global, number, &trace) &&
           frame->ip - trace.code >= trace.code_size;
}

/* An exit's stub pushes the low byte of its number, and skips to a push of the high one. A side
 * trace, which takes the stub's place, names its parent and the exit in its first instruction. */
static __attribute__((cold)) bool read_exit(const struct luajit *vm, uint64_t global,
                                            const struct luajit_trace *trace, uint64_t target,
                                            unsigned *exit)
{
    uint8_t low[4], high[2];
    struct luajit_trace side;
    struct luajit_ir first;
    if (target - trace->code < trace->code_size ||
        !memory_read(vm->memory, target, low, sizeof low))
        return false;
    if (low[0] == OPCODE_PUSH) {
        target += low[2] == OPCODE_SKIP ? sizeof low + low[3] : sizeof high;
        if (!memory_read(vm->memory, target, high, sizeof high) || high[0] != OPCODE_PUSH)
            return false;
        *exit = (unsigned)high[1] << 8 | low[1];
        return true;
    }
    if (!find_by_head(vm, global, target, &side) || side.code != target ||
        !memory_read(vm->memory, side.instructions + LUAJIT_FIRST_NON_CONSTANT * sizeof first,
                     &first, sizeof first))
        return false;
    *exit = first.second;
    return first.first == trace->number;
}

__attribute__((cold)) bool luajit_machine_last_guard(const struct luajit *vm, uint64_t global,
                                                     const struct luajit_trace *trace,
                                                     uint64_t address, struct luajit_guard *guard)
{
    uint8_t code[PIECE];
    for (uint64_t end = address; address - end < GUARD_REACH; end -= PIECE - BRANCH_SIZE + 1) {
        size_t size = end - trace->code < PIECE ? end - trace->code : PIECE;
        uint64_t start = end - size;
        if (size && !memory_read(vm->memory, start, code, size))
            return false;
        for (size_t past = size; past >= BRANCH_SIZE; past--) {
            const uint8_t *branch = code + past - BRANCH_SIZE;
            if (branch[0] != OPCODE_ESCAPE || (branch[1] & 0xf0) != OPCODE_BRANCH ||
                !read_exit(vm, global, trace,
                           start + past + (uint64_t)(int32_t)bytes_u32(branch, 2), &guard->exit))
                continue;
            uint8_t marker[MARKER_TEST_SIZE + BRANCH_SIZE];
            guard->end = start + past;
            guard->is_marker =
                memory_read(vm->memory, guard->end - sizeof marker, marker, sizeof marker) &&
                luajit_machine_has_marker(vm, marker, sizeof marker);
            return true;
        }
        if (start == trace->code) {
            *guard = (struct luajit_guard){.end = start};
            return true;
        }
    }
    return false;
}

/* mov [the base], register */
bool luajit_machine_stores_base(const struct luajit *vm, uint64_t global, const uint8_t *code,
                                size_t size)
{
    uint32_t base = operand_for(vm, global, vm->facts->trace_base);
    size_t before = vm->is_narrow ? OPERAND_AT : OPERAND_AT - 1;
    for (size_t at = before; at + sizeof base <= size; at++)
        if (code[at - before] == OPCODE_STORE && bytes_u32(code, at) == base)
            return true;
    return false;
}

/* test byte [the hooks' mask], 0x80; jne exit */
bool luajit_machine_has_marker(const struct luajit *vm, const uint8_t *code, size_t size)
{
    static const uint8_t tests[][OPERAND_AT] = {{0x41, 0xf6, 0x86}, {0xf6, 0x04, ABSOLUTE}};
    static const uint8_t jump[] = {0x80, OPCODE_ESCAPE, 0x85};
    const uint8_t *test = tests[vm->is_narrow];
    for (size_t at = 0; at + MARKER_TEST_SIZE + BRANCH_SIZE <= size; at++)
        if (code[at + 2] == test[2] && memcmp(code + at, test, OPERAND_AT) == 0 &&
            memcmp(code + at + MARKER_TEST_SIZE - 1, jump, sizeof jump) == 0)
            return true;
    return false;
}
