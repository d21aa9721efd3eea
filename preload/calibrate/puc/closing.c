/* Finding the function under which a closing VM runs its finalizers. lua_close may jump to it. */
#include "preload/calibrate/puc/scratch.h"

static const char source[] =
    "local finalize = ...\n"
    "kept = newproxy and newproxy(true) or setmetatable({}, {__gc = true})\n"
    "getmetatable(kept).__gc = finalize\n";

static uint32_t closer;

static int finalize(scratch_state *state)
{
    (void)state;
    const struct walk *walk = calibrate_backtrace(scratch.candidate);
    for (uint32_t at = 1; at < walk->native_count && scratch_offset(walk->native[at].ip); at++)
        closer = scratch_offset(walk->native[at].function);
    return 0;
}

uint32_t closing_find_function(void)
{
    void (*close_state)(scratch_state * state) = scratch_symbol("lua_close");
    if (close_state && scratch_run(source, (scratch_function *[]){finalize, NULL}))
        close_state(scratch.state);
    return closer;
}
