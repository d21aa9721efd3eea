#include "preload/walk/native/code.h"

#include "preload/arch/instructions_aarch64.h"

bool native_code_may_call_pointer(struct memory *memory, uint64_t return_address)
{
    uint32_t call;
    return return_address % A64_SIZE == 0 && memory_u32(memory, return_address - A64_SIZE, &call) &&
           a64_calls_pointer(call);
}
