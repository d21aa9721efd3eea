/* arm64. Included only by walk.c. */
#pragma once

#include "preload/arch/instructions_aarch64.h"

/* Only the code tells. A call that is to be issued again has its pc moved back already. */
static inline bool is_after_system_call(struct walk *walk)
{
    uint32_t code[2];
    return walk->registers.known & 1u << CPU_X8 &&
           memory_read(walk->memory, walk->registers.value[CPU_IP] - A64_SIZE, code, sizeof code) &&
           (code[0] == A64_SYSTEM_CALL || code[1] == A64_SYSTEM_CALL);
}
