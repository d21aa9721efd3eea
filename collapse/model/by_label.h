/* --by and --where for a saved profile. A root frame such as `[service gate]` counts as a label,
 * since that is all that folded and bt files keep of one. */
#pragma once

#include "collapse/base/table.h"
#include "collapse/model/profile.h"

/* The values that the label takes, or with a NULL key the keys, as "a, b and 3 more". NULL if there
 * are none. The caller frees it. */
char *by_label_list(const struct profile *profile, const char *key);

/* For each stack, the number that its value of the label gets in `values`, or TABLE_ABSENT. The
 * caller frees them. */
uint32_t *by_label_numbers(const struct profile *profile, const char *key, struct table *values);

/* A copy with a root frame for each key, where `record --by` puts it, in each stack that has the
 * label and no such frame yet. `profile` gains those frames, unused. */
struct profile *by_label_split(struct profile *profile, const struct labels_by *by);

/* A copy with the stacks that satisfy the conditions. */
struct profile *by_label_filter(const struct profile *profile, const struct labels_where *where);
