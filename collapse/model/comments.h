/* Comments that hold figures. Unlike those of a heading, they cannot be worked out again when the
 * stacks change, so they must not be left to describe other stacks than their own. */
#pragma once

#include "collapse/model/profile.h"

#define COMMENTS_LIMITED "Only the "
#define COMMENTS_FILTERED "Filtered: "

/* Whether the comment is data for luasamp to read, and no remark to show. It stays true of any sum
 * of profiles. */
bool comments_hold_data(const char *text);

/* Whether the comment tells that stacks were taken out. */
bool comments_tell_of_filter(const char *text);

/* After stacks were taken out: marks each comment that holds a share as being from before. */
void comments_outdate(struct profile *profile);

/* Says so, with the remedy, if its times had to be rounded to more than 10 ms. */
void comments_tell_step(struct profile *profile, const char *remedy);

/* Leaves both profiles with the comments that are true of their sum. The left one says if there
 * were others. */
void comments_share(struct profile *left, struct profile *right);
