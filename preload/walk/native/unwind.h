/* The native walk, a frame at a time. */
#pragma once

#include "preload/walk/walk.h"

enum native_outcome {
    NATIVE_STEPPED,
    NATIVE_AT_ROOT, /* by its address alone */
    NATIVE_AT_END,  /* a chain of frame pointers ends, or a fiber's stack */
    NATIVE_AT_ZERO, /* a table leads to a return address of 0; only a step gives this */
    NATIVE_FAILED,
};

/* Makes the leaf, from the walk's registers. */
void native_begin(struct walk *walk);

/* Adds the caller of the last frame, or else ends the walk. */
enum native_outcome native_advance(struct walk *walk);
