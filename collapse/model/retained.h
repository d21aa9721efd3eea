/* Profiles of heap snapshots, whose frames are the steps of reference paths. */
#pragma once

#include "collapse/model/profile.h"

/* Steps that have no name of their own. */
#define RETAINED_ANY "[*]"
#define RETAINED_FOLDED "[...]"
#define RETAINED_SHARED "[shared]"

#define RETAINED_STRINGS "[string table]" /* every VM has one */

/* Makes the header that of a snapshot. Stacks then have objects and bytes as their values. */
void retained_begin(struct profile *profile);

bool retained_is_snapshot(const struct profile *profile);

/* A folded file does not say what it holds, but only a snapshot has such steps. */
void retained_recognise(struct profile *profile);

/* A copy for tables, which list frames. Each is named by its path, since a step alone says
 * little. Those without a name count for the one above. */
struct profile *retained_by_path(struct profile *profile);
