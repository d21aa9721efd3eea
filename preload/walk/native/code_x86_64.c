#include "preload/walk/native/code.h"

enum {
    OPCODE_INDIRECT = 0xff,
    KIND_MASK = 0x38, /* of the next byte */
    KIND_CALL = 0x10,
    LONGEST_CALL = 7,
};

bool native_code_may_call_pointer(struct memory *memory, uint64_t return_address)
{
    uint8_t code[LONGEST_CALL];
    if (!memory_read(memory, return_address - sizeof code, code, sizeof code))
        return false;
    for (size_t at = 0; at + 1 < sizeof code; at++)
        if (code[at] == OPCODE_INDIRECT && (code[at + 1] & KIND_MASK) == KIND_CALL)
            return true;
    return false;
}
