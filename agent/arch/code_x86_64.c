/* Patterns in machine code: calls, prologues and uses of data. */
#include "agent/arch/code.h"

#include "preload/walk/native/rules.h"

#include <string.h>

enum {
    PROLOGUE_SIZE = 96,
    LONGEST_CALL = 7,
    CALL_DIRECT = 0xe8,
    GROUP_FIVE = 0xff, /* with the middle field of the next byte 2, an indirect call */
    MODRM_MASK = 0xc7,
    MODRM_RIP_RELATIVE = 0x05,
};

static uint64_t displaced(uint64_t end, const uint8_t *field)
{
    return end + (uint64_t)(int64_t)(int32_t)bytes_u32(field, 0);
}

uint64_t cpu_called_before(struct memory *memory, uint64_t address)
{
    uint8_t code[5];
    return memory_read(memory, address - sizeof code, code, sizeof code) && code[0] == CALL_DIRECT
               ? displaced(address, code + 1)
               : 0;
}

size_t cpu_data_references(const uint8_t *code, size_t size, uint64_t start, uint64_t *addresses)
{
    size_t count = 0;
    for (size_t at = 0; at + 5 <= size; at++)
        if ((code[at] & MODRM_MASK) == MODRM_RIP_RELATIVE)
            addresses[count++] = displaced(start + at + 5, code + at + 1);
    return count;
}

uint64_t code_least_frame_size(struct memory *memory, const struct native_frame *frame)
{
    static const uint8_t subtract_byte[] = {0x48, 0x83, 0xec}, subtract[] = {0x48, 0x81, 0xec},
                         subtract_128[] = {0x48, 0x83, 0xc4, 0x80};
    struct rule rule = rules_find(memory, frame->module, native_address(frame));
    uint64_t pushed = 0;
    for (unsigned i = 0; i < SAVED_COUNT; i++)
        pushed += i != SAVED_FP && rule.saved[i] < 0 ? 8 : 0;
    uint8_t code[PROLOGUE_SIZE];
    if (!memory_read(memory, frame->function, code, sizeof code))
        return pushed;
    for (size_t at = 0; at + LONGEST_CALL <= sizeof code && frame->function + at < frame->ip;
         at++) {
        if (!memcmp(code + at, subtract_byte, sizeof subtract_byte) && code[at + 3] < 128)
            return pushed + code[at + 3];
        if (!memcmp(code + at, subtract, sizeof subtract))
            return pushed + bytes_u32(code, at + 3);
        if (!memcmp(code + at, subtract_128, sizeof subtract_128))
            return pushed + 128;
    }
    return pushed;
}

uint64_t code_past_stub(struct memory *memory, uint64_t target)
{
    static const uint8_t landing_pad[] = {0xf3, 0x0f, 0x1e, 0xfa}, jump[] = {0xff, 0x25};
    enum {
        BOUND_PREFIX = 0xf2
    };
    uint8_t code[16];
    uint64_t arrival;
    if (!memory_read(memory, target, code, sizeof code))
        return target;
    size_t at = memcmp(code, landing_pad, sizeof landing_pad) ? 0 : sizeof landing_pad;
    at += code[at] == BOUND_PREFIX;
    bool is_stub = !memcmp(code + at, jump, sizeof jump) &&
                   memory_u64(memory, displaced(target + at + 6, code + at + 2), &arrival);
    return is_stub ? arrival : target;
}

static size_t indirect_call_size(const uint8_t *code)
{
    unsigned mode = code[1] >> 6, operand = code[1] & 7;
    if (code[0] != GROUP_FIVE || (code[1] >> 3 & 7) != 2)
        return 0;
    if (mode == 3)
        return 2;
    bool has_index = operand == 4, is_absolute = (has_index ? code[2] & 7u : operand) == 5;
    return 2u + has_index + (mode == 1 ? 1 : mode == 2 || is_absolute ? 4 : 0);
}

bool code_follows_pointer_call(struct memory *memory, uint64_t address)
{
    uint8_t code[LONGEST_CALL + 1] = {0};
    if (!memory_read(memory, address - LONGEST_CALL, code, LONGEST_CALL))
        return false;
    for (size_t size = 2; size <= LONGEST_CALL; size++)
        if (indirect_call_size(code + LONGEST_CALL - size) == size)
            return true;
    return false;
}
