/* The registers and the C frame of LuaJIT's interpreter on x86-64. Included only by layout.h. */
#pragma once

enum {
    LUAJIT_BASE_REGISTER = CPU_RDX,

    /* Each an enum saved_register. */
    LUAJIT_PC_REGISTER = SAVED_RBX,
    LUAJIT_PARKED_REGISTER = SAVED_RBP,   /* may hold the base around a call to C */
    LUAJIT_DISPATCH_REGISTER = SAVED_R14, /* leads to the global state, in wide traces too */

    /* How far below its C frame a trace's stack pointer can be: spill slots, and the registers that
     * are saved at an exit. */
    LUAJIT_TRACE_REACH = 1536,

    LUAJIT_ZONES = 13,
    LUAJIT_MAY_BE_NARROW = true,
    LUAJIT_READS_GUARDS = true,
    LUAJIT_HOLDS_DISPATCH =
        true,                  /* that register has the table's address, not the global state's */
    LUAJIT_KEEPS_BASE = false, /* its register survives a call to C */
};

/* Whether a word could be the one just below a C frame's state: two small numbers. */
static inline bool luajit_could_precede_state(uint64_t word)
{
    const uint32_t small = 1 << 20;
    return (uint32_t)(word + small) < 2 * small && (uint32_t)((word >> 32) + small) < 2 * small;
}
