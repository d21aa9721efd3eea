/* Making a rule from where a frame keeps its caller's registers. */
#pragma once

#include "preload/walk/rule.h"

enum {
    PLACE_SAME = INT32_MAX - 1,
    PLACE_LOST = INT32_MAX,
};

/* Each is in bytes from the caller's sp, or for those in `saved_from_fp` from the frame pointer. */
struct places {
    int32_t return_address; /* PLACE_SAME if it is in a register */
    int32_t saved[SAVED_COUNT];
};

/* Whether a rule has the shape of a RULE_PLAIN. Also notes the pushed registers. */
bool places_are_plain(struct rule *rule);

/* Completes a rule that has all but its slots, and gives its kind, unless it is indirect. */
enum rule_kind places_fill_rule(const struct places *places, struct rule *rule);
