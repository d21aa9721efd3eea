#include "preload/walk/native/code.h"

#include "preload/arch/instructions_aarch64.h"

#include <libunwind.h>

#if UNW_VERSION_MAJOR == 1 && UNW_VERSION_MINOR < 7
#pragma message("This libunwind cannot read the tables of functions that sign their return "       \
                "address, as Debian 13's do. Their native stacks will be cut short. To profile "   \
                "such programs, build with libunwind 1.8.")
#endif

bool native_code_may_call_pointer(struct memory *memory, uint64_t return_address)
{
    uint32_t call;
    return return_address % A64_SIZE == 0 && memory_u32(memory, return_address - A64_SIZE, &call) &&
           a64_calls_pointer(call);
}
