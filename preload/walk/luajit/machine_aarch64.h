/* The registers of LuaJIT's interpreter on arm64. Included only by layout.h. */
#pragma once

enum {
    LUAJIT_BASE_REGISTER = CPU_X19,

    /* Each an enum saved_register. */
    LUAJIT_PC_REGISTER = SAVED_X21,
    LUAJIT_PARKED_REGISTER = SAVED_X19,   /* has the base around a call to C */
    LUAJIT_DISPATCH_REGISTER = SAVED_X22, /* leads to the global state, in traces too */

    /* How far below its C frame a trace's stack pointer can be: spill slots, and the registers that
     * are saved at an exit. */
    LUAJIT_TRACE_REACH = 1568,

    LUAJIT_ZONES = 16,
    LUAJIT_MAY_BE_NARROW = false,
    LUAJIT_READS_GUARDS = false,
    LUAJIT_HOLDS_DISPATCH = false, /* that register has the global state's own address */
    LUAJIT_KEEPS_BASE = true,      /* its register survives a call to C */

    LUAJIT_TRACE_OPENING = 16, /* the stack that the interpreter gives to each trace */
};

/* Whether a word could be the one just below a C frame's state: a pc, some object's address or 0.
 */
static inline bool luajit_could_precede_state(uint64_t word)
{
    return word % 4 == 0 && !(word >> CPU_ADDRESS_BITS);
}
