/* The registers and the C frame of LuaJIT's interpreter on x86-64. Included only by layout.h. */
#pragma once

enum {
    LUAJIT_BASE_REGISTER = CPU_RDX,

    /* Each an enum saved_register. */
    LUAJIT_PC_REGISTER = SAVED_RBX,
    LUAJIT_PARKED_REGISTER = SAVED_RBP,   /* may hold the base around a call to C */
    LUAJIT_DISPATCH_REGISTER = SAVED_R14, /* leads to the global state, in traces too */

    /* How far below its C frame a trace's stack pointer can be: spill slots, and the registers that
     * are saved at an exit. */
    LUAJIT_TRACE_REACH = 1536,
    LUAJIT_ANNOUNCEMENT_SIZE = 11,
};

struct luajit_cframe {
    uint64_t scratch;
    int32_t results; /* negative if it protects C code and has no Lua frames */
    int32_t handler;
    uint64_t state, pc, previous; /* the previous C frame of the same state */
    uint64_t r14, r15, rbx, rbp, return_address;
};

_Static_assert(sizeof(struct luajit_cframe) == 80, "LuaJIT computes with this size");

/* Whether a word could be the one just below a C frame's state: two small numbers. */
static inline bool luajit_could_precede_state(uint64_t word)
{
    const uint32_t small = 1 << 20;
    return (uint32_t)(word + small) < 2 * small && (uint32_t)((word >> 32) + small) < 2 * small;
}
