/* Following one lane of a feed, which writers overwrite at will and any process may corrupt. */
#pragma once

#include "agent/source/signal/feed/file.h"
#include "collapse/base/buffer.h"

enum {
    LANE_MAX_GAPS = 64
};

struct lane {
    enum feed_lane which;
    uint64_t tail; /* all before it has been taken, but for the gaps */
    /* What writers had been given and had not filled yet, oldest first. */
    struct lane_gap {
        uint64_t start, end, found_ns;
    } gaps[LANE_MAX_GAPS];
    size_t gap_count;
};

/* Appends the whole entries up to `head` that it has not given before. False if others were
 * overwritten before they could be taken. */
bool lane_take(struct lane *lane, const struct feed_file *file, uint64_t head, uint64_t now_ns,
               struct buffer *entries);
