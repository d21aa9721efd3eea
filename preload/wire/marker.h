/* How markers are shown. */
#pragma once

#include "preload/wire/record.h"

static inline const char *marker_name(enum marker marker)
{
    static const char *const names[MARKER_COUNT] = {
        [MARKER_COROUTINE] = "[coroutine]",
        [MARKER_TAIL_CALL] = "[tail call]",
        [MARKER_GC] = "[gc]",
        [MARKER_JIT_COMPILER] = "[jit compiler]",
        [MARKER_TRUNCATED] = "[truncated]",
        [MARKER_UNWIND_FAILED] = "[unwind failed]",
        [MARKER_CALLEE] = "[call to a service]",
        [MARKER_STRING] = "[string]",
        [MARKER_TABLE] = "[table]",
        [MARKER_FUNCTION] = "[function]",
        [MARKER_USERDATA] = "[userdata]",
        [MARKER_THREAD] = "[thread]",
        [MARKER_MALLOC] = "[malloc]",
    };
    return names[marker];
}
