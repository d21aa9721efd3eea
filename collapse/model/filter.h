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

/* `pattern` is an extended regular expression. It also matches as plain text, since frames are full
 * of brackets and dots; it must outlive the filter. */
bool filter_add(struct filter *filter, enum filter_action action, const char *pattern,
                struct error *error);
void filter_free(struct filter *filter);

/* A copy with the stacks that pass. */
struct profile *filter_apply(const struct filter *filter, const struct profile *profile);

/* Whether any frame is Lua's or Perl's. */
bool filter_has_script(const struct profile *profile);

/* A copy without the native frames, or else without the script frames. */
struct profile *filter_frames(const struct profile *profile, bool keeps_script);
