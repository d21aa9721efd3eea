/* Choosing stacks by the frames in them, and frames by their kind. */
#pragma once

#include "collapse/base/error.h"
#include "collapse/model/profile.h"

enum filter_action {
    FILTER_FOCUS,  /* a stack must have a matching frame */
    FILTER_IGNORE, /* a stack must have none */
};

/* A zeroed filter keeps everything. A stack has to pass every rule. */
struct filter {
    struct filter_rule **rules;
    size_t count, capacity;
    bool hides_idle;
};

/* `pattern` is an extended regular expression. It also matches as plain text, as does each of its
 * alternatives, since frames are full of brackets and dots. One like `[gc]` is only plain text. */
bool filter_add(struct filter *filter, enum filter_action action, const char *pattern,
                struct error *error);
void filter_free(struct filter *filter);

/* A copy with the stacks that pass. */
struct profile *filter_apply(const struct filter *filter, const struct profile *profile);

/* A copy for a recording with --no-idle. Its remark has no figure, and so holds for any sum. */
struct profile *filter_without_idle(const struct profile *profile);

/* A sentence on how much --no-idle takes from the profile. The caller frees it. */
char *filter_idle_remark(const struct profile *profile);

/* Every wait or allocation ends in the same few calls, and the script function that made it says
 * more. This is the stack's depth down to that; in a profile of samples, its whole depth. */
size_t filter_telling_depth(const struct profile *profile, const struct profile_stack *stack);

/* Whether the rules let a profile pass as if it were one stack. */
bool filter_takes_whole(const struct filter *filter, const struct profile *profile);

/* Whether any frame is Lua's or Perl's. */
bool filter_has_script(const struct profile *profile);

/* Whether filter_frames keeps it. */
bool filter_keeps_frame(const struct profile_frame *frame, bool keeps_script);

/* A copy without the native frames, or else without the script frames. */
struct profile *filter_frames(const struct profile *profile, bool keeps_script);
