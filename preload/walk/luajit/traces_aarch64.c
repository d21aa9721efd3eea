/* The machine code of traces. They do not store their number in the mode. But each ends in the stub
 * of its exits, which has it:  str x30, [sp];  a call, in one or two instructions;  mov w0, #number
 */
#include "preload/walk/luajit/machine.h"
#include "preload/walk/luajit/trace.h"

enum {
    PIECE = 256,
    WORDS = PIECE / sizeof(uint32_t),
    MAX_CODE_SIZE = 64 * 1024,
    NUMBER_SHIFT = 5,
    OFFSET_SHIFT = 10,
};

#define SAVE_LINK 0xf90003feu
#define CALL 0x94000000u
#define CALL_MASK 0xfc000000u
#define CALL_LINK 0xd63f03c0u
#define LOAD_NUMBER 0x52800000u
#define LOAD_NUMBER_MASK 0xffe0001fu
#define STORE_IN_GLOBAL 0xf90002c0u /* str x0, [x22] */
#define ANY_SOURCE 0x1fu
#define TEST_MARK 0x721903dfu /* tst w30, #0x80 */
#define BRANCH_IF 0x54000000u
#define BRANCH_IF_MASK 0xff000010u

/* Of the stub that ends with `word`; or 0. `last` has the three words before, the nearest first. */
static uint32_t number_in_stub(uint32_t word, const uint32_t last[3])
{
    bool is_stub = (word & LOAD_NUMBER_MASK) == LOAD_NUMBER &&
                   (((last[0] & CALL_MASK) == CALL && last[1] == SAVE_LINK) ||
                    (last[0] == CALL_LINK && last[2] == SAVE_LINK));
    return is_stub ? (uint16_t)(word >> NUMBER_SHIFT) : 0;
}

bool luajit_machine_find_trace(const struct luajit *vm, uint64_t global, int32_t mode,
                               const struct native_frame *frame, struct luajit_trace *trace)
{
    (void)mode;
    uint64_t address = native_address(frame);
    uint32_t code[WORDS], last[3] = {0};
    for (uint64_t piece = address / PIECE * PIECE; piece < address + MAX_CODE_SIZE;
         piece += PIECE) {
        if (!memory_read(vm->memory, piece, code, sizeof code))
            return false;
        for (size_t i = piece < address ? (address - piece) / sizeof *code : 0; i < WORDS; i++) {
            uint32_t number = number_in_stub(code[i], last);
            if (number && luajit_read_trace(vm, global, number, trace) &&
                trace->code + trace->code_size <= piece + (i + 1) * sizeof *code)
                return address - trace->code < trace->code_size;
            last[2] = last[1], last[1] = last[0], last[0] = code[i];
        }
    }
    return false;
}

__attribute__((cold)) bool luajit_machine_is_foreign(const struct luajit *vm, uint64_t global,
                                                     const struct native_frame *frame)
{
    struct luajit_trace trace;
    return !luajit_machine_find_trace(vm, global, 0, frame, &trace);
}

bool luajit_machine_last_guard(const struct luajit *vm, uint64_t global,
                               const struct luajit_trace *trace, uint64_t address,
                               struct luajit_guard *guard)
{
    (void)vm, (void)global, (void)trace, (void)address, (void)guard;
    return LUAJIT_READS_GUARDS;
}

bool luajit_machine_stores_base(const struct luajit *vm, uint64_t global, const uint8_t *code,
                                size_t size)
{
    (void)global;
    uint32_t store = STORE_IN_GLOBAL | (uint32_t)(vm->facts->trace_base / LUAJIT_SLOT)
                                           << OFFSET_SHIFT;
    for (size_t at = 0; at + sizeof store <= size; at += sizeof store)
        if ((bytes_u32(code, at) & ~ANY_SOURCE) == store)
            return true;
    return false;
}

bool luajit_machine_has_marker(const struct luajit *vm, const uint8_t *code, size_t size)
{
    (void)vm;
    for (size_t at = 0; at + 2 * sizeof(uint32_t) <= size; at += sizeof(uint32_t))
        if (bytes_u32(code, at) == TEST_MARK &&
            (bytes_u32(code, at + sizeof(uint32_t)) & BRANCH_IF_MASK) == BRANCH_IF)
            return true;
    return false;
}
