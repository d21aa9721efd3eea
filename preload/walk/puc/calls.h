/* One state's calls, from the running one to the first.
 *
 * The thread may have been stopped anywhere, also while it was building or taking down a call, or
 * moving one over another for a tail call. So the two newest calls are left out if they do not add
 * up. An older one that does not ends the walk as failed. */
#pragma once

#include "preload/walk/puc/object.h"

struct puc_call {
    struct puc_function function;
    uint64_t address, pc; /* the first is that of its CallInfo */
    bool is_tail;         /* its caller's call is gone */
    bool is_entry;        /* Lua: luaV_execute was entered for it */
};

struct puc_cursor {
    struct puc_state state;
    struct puc_call call, caller;
    bool has_call, has_caller;
    bool is_newest; /* `call` is the running one */
    bool has_failed;

    /* Private. */
    uint64_t next;
    uint32_t read;
};

void puc_cursor_open(const struct puc *vm, const struct puc_state *state,
                     struct puc_cursor *cursor);
void puc_cursor_advance(const struct puc *vm, struct puc_cursor *cursor);

static inline unsigned puc_opcode(const struct puc *vm, uint32_t instruction)
{
    return instruction & (vm->layout->version >= 504 ? 0x7f : 0x3f);
}
