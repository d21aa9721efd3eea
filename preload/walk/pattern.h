/* The frames of --patterns: `[regex PATTERN]`, under the function or op that is matching.
 *
 * A walker that finds its thread in a match calls pattern_is_wanted. It then calls pattern_add only
 * for a text that it has proved to be the running one, and before it adds any other frame. */
#pragma once

#include "preload/walk/walk.h"

#define PATTERN_OTHERS "[other patterns]"

/* docs/patterns.md and the warning state these. */
enum {
    PATTERN_LIMIT = 4096,
    PATTERN_FIRST_COMERS = 2048, /* later ones must come twice, as a throwaway pattern does not */
};

#define PATTERN_WARNING                                                                            \
    "there are over 2,048 distinct patterns, so rare ones count as " PATTERN_OTHERS                \
    ", and beyond 4,096 all new ones do"

/* Bytes in the process; any, and any number. */
struct pattern {
    uint64_t text, size;
};

/* Flags the sample as matching. True if its pattern is to be shown. */
static inline bool pattern_is_wanted(struct walk *walk)
{
    walk->flags |= SAMPLE_MATCHING;
    return walk->settings->patterns && walk->settings->frames != FRAMES_NATIVE;
}

/* Places the frame as walk_add does. The native frames beneath it count as dispatch, so that their
 * time is the pattern's own. Adds nothing if the text is unreadable. */
void pattern_add(struct walk *walk, struct pattern pattern, uint32_t at);

/* Whether the pattern with that key has one of the limited places, or gets one now. The places
 * belong to the calling process, and any thread may ask. */
bool pattern_admit(uint64_t key);

/* Frees all places, for a new recording. */
void pattern_forget_all(void);
