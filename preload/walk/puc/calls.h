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
    /* As they were read. `slot` is that of the function, or 0 if the CallInfo did not hold it. */
    uint64_t slot, tag_word, status_word, previous;
    bool is_tail;  /* its caller's call is gone */
    bool is_entry; /* Lua: luaV_execute was entered for it */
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
    bool has_looked;
};

void puc_cursor_open(const struct puc *vm, const struct puc_state *state,
                     struct puc_cursor *cursor);
void puc_cursor_advance(const struct puc *vm, struct puc_cursor *cursor);

/* The same in two steps, for one who may stop at a call. Its caller and `is_entry` are known only
 * after a look, which may be repeated. */
void puc_cursor_begin(const struct puc *vm, const struct puc_state *state,
                      struct puc_cursor *cursor);
void puc_cursor_look(const struct puc *vm, struct puc_cursor *cursor);

static inline void puc_cursor_shift(struct puc_cursor *cursor)
{
    cursor->call = cursor->caller;
    cursor->has_call = cursor->has_caller;
    cursor->is_newest = cursor->has_looked = false;
}

/* Notes what the cursor's call depends on, but for its name. A prototype that its caller shares is
 * left to that. */
void puc_cursor_depend(const struct puc *vm, const struct puc_cursor *cursor);

static inline unsigned puc_opcode(const struct puc *vm, uint32_t instruction)
{
    return instruction & (vm->layout->version >= 504 ? 0x7f : 0x3f);
}
