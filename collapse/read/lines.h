/* What the readers of the two text formats share: the stack being built, and bad lines. */
#pragma once

#include "collapse/model/profile.h"
#include "collapse/model/syntax.h"
#include "collapse/read/input.h"

struct lines {
    struct input *input;
    struct profile *profile;
    struct table *known[2]; /* a frame's bytes -> its number; [1] is for roots */
    uint32_t *frames;       /* root first */
    size_t depth, capacity;
    unsigned long stacks;                 /* read so far */
    unsigned long two_columns;            /* folded lines that end in two numbers */
    unsigned long skipped, first_skipped; /* lines taken for a banner on a guess */
    bool skips_malformed;
    unsigned long malformed, first_malformed; /* lines skipped for that */
};

void lines_begin(struct lines *lines, struct input *input, struct profile *profile);
void lines_end(struct lines *lines);

/* Passes over a line above the data that no known tool prints. Fails if there are too many. */
bool lines_skip(struct lines *lines);

/* Fails with the cause and the start of the offending text. */
bool lines_fail(struct lines *lines, const char *cause, struct span text);

/* The same, naming the way out; or, under skips_malformed, counts so many lines and succeeds. */
bool lines_malformed(struct lines *lines, unsigned long count, const char *cause, struct span text);

bool lines_check_depth(struct lines *lines, size_t depth);

/* Adds a frame at the leaf end of the stack being built. */
bool lines_push(struct lines *lines, struct span text);

/* Adds that stack to the profile and starts a new one. `count` has passed syntax_is_count. */
bool lines_finish_stack(struct lines *lines, struct span count);

bool read_folded(struct lines *lines);
bool read_bt(struct lines *lines);
