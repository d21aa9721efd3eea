#include "agent/sink/memory/track.h"

#include "collapse/base/alloc.h"
#include "preload/wire/clock.h"

#include <sys/param.h>

void track_add(struct track *track, struct heap_point point)
{
    if (track->count && point.time_ms < track->points[track->count - 1].time_ms)
        return;
    if (track->count == TRACK_MOST_POINTS) {
        for (size_t i = 0; i < TRACK_MOST_POINTS / 2; i++)
            track->points[i] = track->points[2 * i];
        track->count = TRACK_MOST_POINTS / 2;
        track->step_ms = (point.time_ms - track->points->time_ms) / track->count;
    }
    const struct heap_point *end = track->points + track->count;
    if (track->count > 1 && end[-1].time_ms - end[-2].time_ms < track->step_ms)
        track->count--;
    track->points = alloc_grow(track->points, &track->capacity, track->count + 1, sizeof point);
    track->points[track->count++] = point;
}

uint64_t track_time(uint64_t time_ns)
{
    uint64_t now_ns = clock_now();
    return (clock_read(CLOCK_REALTIME) - (now_ns - MIN(time_ns, now_ns))) / MILLISECOND;
}

/* Number `i` of `count`. */
static struct heap_point pick(const struct track *track, size_t i, size_t count)
{
    return track->points[count > 1 ? i * (track->count - 1) / (count - 1) : 0];
}

void track_fill(struct profile *profile, struct heap_series series, const struct track *sizes,
                const struct track *collections, size_t most)
{
    struct heap_point points[TRACK_MOST_POINTS];
    uint64_t times[TRACK_MOST_POINTS];
    series.points = points;
    series.count = MIN(sizes->count, most);
    series.collections = times;
    series.collection_count = MIN(collections->count, most);
    for (size_t i = 0; i < series.count; i++)
        points[i] = pick(sizes, i, series.count);
    for (size_t i = 0; i < series.collection_count; i++)
        times[i] = pick(collections, i, series.collection_count).time_ms;
    heap_sizes_add(profile, &series);
}
