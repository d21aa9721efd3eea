/* Learning what a LuaJIT's code does not tell, from a state made for the purpose. */
#pragma once

#include "preload/calibrate/calibrator.h"
#include "preload/walk/luajit/layout.h"

enum luajit_scratch_result {
    LUAJIT_SCRATCH_AGREES, /* with the facts that were read from the code, and with layout.h */
    LUAJIT_SCRATCH_DIFFERS,
    LUAJIT_SCRATCH_NO_API, /* a host that does not export it */
};

/* Only in a throwaway process: it leaks the state, and takes SIGPROF and the profiling timer.
 * Sets the version and adds to the struct luajit_facts. */
enum luajit_scratch_result luajit_scratch_run(const struct candidate *candidate,
                                              struct facts *facts);
