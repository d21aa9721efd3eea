/* New profiles made from old ones. */
#pragma once

#include "collapse/model/profile.h"

/* Sees each stack once, in order. It may change anything but times, and use any frame that the
 * source has by then. The stack's events follow it, scaled to its new weight. */
typedef void copy_edit(struct profile_stack *stack, void *context);

/* What an edit makes of a stack to leave it out. A weight of 0 does too, unless columns are kept.
 */
#define COPY_DROPPED ((struct profile_stack){0})

/* Adds the stacks and comments of `from` to `into`, whose header stays. `edit` may be NULL. */
void copy_stacks(struct profile *into, const struct profile *from, copy_edit *edit, void *context);

/* The same for a profile whose weights go to this kept column of `into`, and its events with them.
 */
void copy_to_column(struct profile *into, size_t column, const struct profile *from,
                    copy_edit *edit, void *context);

/* An edited copy, header and all; its observations shrink with what was sampled. */
struct profile *copy_profile(const struct profile *from, copy_edit *edit, void *context);

/* The same for an edit that picks stacks to show. The copy knows what it is a part of. */
struct profile *copy_filtered(const struct profile *from, copy_edit *edit, void *context);

/* Interns in `into` the frame that is to stand for frame `number` of `from`. */
typedef uint32_t copy_rename(struct profile *into, const struct profile *from, uint32_t number,
                             void *context);

/* As copy_stacks, with other frames. Stacks that become equal are added up. */
void copy_renamed(struct profile *into, const struct profile *from, copy_rename *rename,
                  void *context);

/* A copy with the stacks of the `limit` heaviest folded lines. */
struct profile *copy_heaviest(const struct profile *from, size_t limit);

/* A copy without fractions. What rounding takes from one stack goes to the next, which keeps the
 * total. */
struct profile *copy_rounded(const struct profile *from);
