/* Whether a function in a Lua source is the one that a VM runs, by the evidence from that VM. */
#pragma once

#include "agent/symbols/lua/outline.h"
#include "preload/walk/names.h"

enum proof {
    PROOF_REFUTED,
    PROOF_OF_BODY, /* the VM has this code, and no trace of its name: a callback in an array, say */
    PROOF_OF_NAME,
};

enum proof proof_judge(const struct outline *outline, const struct outline_function *function,
                       const struct name *running);
