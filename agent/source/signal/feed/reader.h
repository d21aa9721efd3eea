/* The entries of a feed, which any process in the recording may have made up, on their way into a
 * session. */
#pragma once

#include "agent/source/signal/feed/members.h"
#include "agent/source/signal/lockstep_check.h"
#include "collapse/base/buffer.h"

struct feed_reader {
    struct members *members;
    struct lockstep_check *lockstep; /* or NULL */
    struct table *modules;           /* the fingerprints that have been told */

    /* Names have been asked for anew, and a walk that was under way may have relied on older ones.
     */
    bool lacks_names;
    bool skips_samples; /* those of functions with known names would not be a fair part */
};

/* Takes entries as lane_take gives them, of all lanes at once. */
void feed_reader_take(const struct feed_reader *reader, const struct buffer *entries);
