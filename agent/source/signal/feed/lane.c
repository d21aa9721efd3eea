#include "agent/source/signal/feed/lane.h"

#include "collapse/base/alloc.h"

#include <stdlib.h>
#include <sys/param.h>

/* By then its writer has been killed. */
#define GAP_PATIENCE (10 * SECOND)

static bool copy_out(const struct lane *lane, const struct feed_file *file, uint64_t position,
                     uint8_t *out, size_t size)
{
    struct feed_span span = feed_span(lane->which);
    uint64_t start = offsetof(struct region, feed_bytes) + span.start, at = position % span.size;
    size_t first = MIN(size, span.size - at);
    return feed_file_read(file, start + at, out, first) &&
           (first == size || feed_file_read(file, start, out + first, size - first));
}

/* False if there is no room to remember it. */
static bool add_gap(struct lane *lane, struct lane_gap gap)
{
    if (gap.start == gap.end)
        return true;
    if (lane->gap_count == LANE_MAX_GAPS)
        return false;
    lane->gaps[lane->gap_count++] = gap;
    return true;
}

/* Past an entry that is not whole, the next is found by its position. */
static bool take_range(struct lane *lane, const struct feed_file *file, struct lane_gap range,
                       struct buffer *entries)
{
    size_t size = range.end - range.start;
    uint8_t *copy = alloc_zeroed(size, 1);
    bool is_read = copy_out(lane, file, range.start, copy, size), is_whole = true;
    struct lane_gap gap = range;
    for (size_t at = 0; is_read && at < size;) {
        const struct record *record = feed_record_at(copy + at, size - at, range.start + at);
        if (!record) {
            at += sizeof(uint64_t);
            continue;
        }
        gap.end = range.start + at;
        is_whole &= add_gap(lane, gap);
        buffer_append(entries, copy + at, sizeof(struct feed_entry) + record->size);
        at += sizeof(struct feed_entry) + record->size;
        gap.start = range.start + at;
    }
    free(copy);
    gap.end = range.end;
    return add_gap(lane, gap) && is_whole;
}

bool lane_take(struct lane *lane, const struct feed_file *file, uint64_t head, uint64_t now_ns,
               struct buffer *entries)
{
    uint64_t size = feed_span(lane->which).size;
    head -= head % sizeof(uint64_t);
    if (head < lane->tail)
        return true;
    uint64_t oldest = head > size ? head - size : 0;
    const struct lane before = *lane;
    bool is_whole = true;
    lane->gap_count = 0;
    for (const struct lane_gap *gap = before.gaps; gap < before.gaps + before.gap_count; gap++)
        if (now_ns - gap->found_ns < GAP_PATIENCE)
            is_whole &= gap->start >= oldest && take_range(lane, file, *gap, entries);
    size_t old_gaps = lane->gap_count;
    bool is_overrun = lane->tail < oldest;
    if (head > lane->tail)
        is_whole &= take_range(lane, file, (struct lane_gap){MAX(lane->tail, oldest), head, now_ns},
                               entries);
    /* What lies before the first whole entry is the rest of one that is lost. */
    if (is_overrun && lane->gap_count > old_gaps && lane->gaps[old_gaps].start == oldest)
        lane->gaps[old_gaps].found_ns = now_ns - GAP_PATIENCE;
    lane->tail = head;
    return is_whole && !is_overrun;
}
