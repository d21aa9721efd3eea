/* What a line of a folded or bt file is taken for. Readers go by it, and writers escape a name that
 * would be taken for something else. */
#pragma once

#include "collapse/base/span.h"

/* digits * 10^exponent */
struct syntax_number {
    __uint128_t digits;
    int exponent;
};

/* False unless the text is a number such as 12, 12.5 or 1.2e3. */
bool syntax_parse_count(struct span text, struct syntax_number *number);
bool syntax_is_count(struct span text);

/* Whether the line is a comment, or one that a known profiler prints beside its data. */
bool syntax_is_banner(struct span line);

/* Three words or more, and none of the signs that a frame of that length has. */
bool syntax_is_prose(struct span line);

#define SYNTAX_PATTERN "[regex "

/* Whether a frame's name is `[regex PATTERN]`, and so may hold any text. */
bool syntax_is_pattern(const char *name);
