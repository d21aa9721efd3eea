#include "collapse/write/pprof_times.h"

#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "collapse/model/columns.h"
#include "collapse/model/pprof.h"
#include "collapse/model/time_code.h"
#include "collapse/write/protobuf.h"

#include <stdlib.h>
#include <string.h>

struct track {
    const struct profile *profile;
    const uint32_t *order;
    uint32_t count;
    size_t column;
    uint64_t unit; /* of amounts, in the column's own */
    struct time_code_sample *samples;
};

/* NULL unless the column has times to write. */
static const struct events *events_of(const struct profile *profile, size_t column)
{
    const struct profile_header *header = profile_header(profile);
    const struct events *events = profile_events(profile);
    if (header->columns.are_kept
            ? column >= header->columns.count || columns_lead(&header->columns, column) != column
            : column != 0)
        return NULL;
    if (header->columns.are_kept && !columns_is_of_weights(header, column))
        events = profile_column_events(profile, column);
    return events->has_times ? events : NULL;
}

bool pprof_times_exist(const struct profile *profile)
{
    for (size_t column = 0; column < PROFILE_MAX_COLUMNS; column++)
        if (events_of(profile, column))
            return true;
    return false;
}

/* False if the column's values are no amounts. */
static bool list_samples(struct track *track)
{
    bool are_kept = profile_header(track->profile)->columns.are_kept, is_good = true;
    struct table *lanes = table_new(0);
    uint64_t room = INT64_MAX;
    for (uint32_t i = 0; is_good && i < track->count; i++) {
        struct profile_stack stack = profile_stack(track->profile, track->order[i]);
        uint64_t amount = are_kept ? (uint64_t)stack.values[track->column] : stack.weight;
        track->samples[i] = (struct time_code_sample){time_code_lane(lanes, stack.labels), amount};
        is_good = amount <= room;
        room -= amount;
    }
    table_free(lanes);
    return is_good;
}

/* Time is measured in microseconds, and written in nanoseconds. */
static void find_unit(struct track *track)
{
    const uint64_t microsecond = 1000;
    uint32_t count = track->count, whole = 0;
    const struct profile_type *type = &profile_header(track->profile)->columns.types[track->column];
    while (whole < count && track->samples[whole].amount % microsecond == 0)
        whole++;
    track->unit = whole == count && strcmp(type->unit, PPROF_TIME_UNIT) == 0 ? microsecond : 1;
    for (uint32_t i = 0; i < count; i++)
        track->samples[i].amount /= track->unit;
}

static void put_track(struct buffer *out, const struct track *track, const struct events *events)
{
    uint32_t count = track->count, stack_count = profile_stack_count(track->profile);
    struct events_move *moves = alloc_zeroed(stack_count, sizeof *moves);
    for (uint32_t i = 0; i < count; i++)
        moves[track->order[i]] = (struct events_move){i, track->samples[i].amount};
    struct events of_samples = {.most = SIZE_MAX};
    events_transfer(&of_samples, events, moves, stack_count);
    struct time_code code = {.samples = track->samples, .sample_count = count};
    struct buffer bytes = time_code_write(&code, &of_samples), message = {0};
    protobuf_put_number(&message, PPROF_TIMES_COLUMN, track->column);
    protobuf_put_number(&message, PPROF_TIMES_UNIT, track->unit);
    protobuf_put_number(&message, PPROF_TIMES_DOUBLINGS, code.doublings);
    protobuf_put_number(&message, PPROF_TIMES_FIRST_STEP, code.first_step);
    protobuf_put_number(&message, PPROF_TIMES_CHECKSUM, time_code_checksum(&code));
    protobuf_put_message(&message, PPROF_TIMES_CODE, &bytes);
    protobuf_put_message(out, PPROF_TIMES, &message);
    events_release(&of_samples);
    free(message.bytes);
    free(bytes.bytes);
    free(moves);
}

void pprof_times_put(struct buffer *out, const struct profile *profile, const uint32_t *order,
                     uint32_t count, uint64_t factor)
{
    struct time_code_sample *samples = alloc_zeroed(count, sizeof *samples);
    for (size_t column = 0; column < PROFILE_MAX_COLUMNS; column++) {
        const struct events *events = events_of(profile, column);
        struct track track = {profile, order, count, column, factor, samples};
        if (!events || !list_samples(&track))
            continue;
        if (profile_header(profile)->columns.are_kept)
            find_unit(&track);
        put_track(out, &track, events);
    }
    free(samples);
}
