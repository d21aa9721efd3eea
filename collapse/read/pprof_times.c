#include "collapse/read/pprof_times.h"

#include "collapse/base/table.h"
#include "collapse/model/columns.h"
#include "collapse/model/pprof.h"

#include <stdlib.h>

static void add_track(struct pprof_times *times, struct span message)
{
    struct pprof_track *track = &times->tracks[times->track_count++];
    const uint64_t *value = track->fields.value;
    track->room = INT64_MAX;
    track->is_damaged =
        !protobuf_flatten(message, &track->fields) || !value[PPROF_TIMES_UNIT] ||
        value[PPROF_TIMES_DOUBLINGS] > EVENTS_MOST_DOUBLINGS ||
        value[PPROF_TIMES_COLUMN] >= profile_header(times->index->profile)->columns.count;
    for (struct pprof_track *other = times->tracks; other < track; other++)
        track->is_damaged |= other->fields.value[PPROF_TIMES_COLUMN] == value[PPROF_TIMES_COLUMN];
    for (struct protobuf_field field; protobuf_next(&message, &field);)
        if (field.number == PPROF_TIMES_CODE)
            track->code = field.bytes;
}

void pprof_times_begin(struct pprof_times *times, struct pprof_index *index)
{
    *times = (struct pprof_times){.index = index, .lanes = table_new(0)};
    struct protobuf_field field;
    for (struct span rest = index->whole; protobuf_next(&rest, &field);)
        if (field.number == PPROF_TIMES && times->track_count < MODES_AT_ONCE)
            add_track(times, field.bytes);
}

void pprof_times_free(struct pprof_times *times)
{
    for (size_t i = 0; i < times->track_count; i++)
        free(times->tracks[i].samples.bytes);
    table_free(times->lanes);
    free(times->moves.bytes);
    events_release(&times->labelled);
}

void pprof_times_note(struct pprof_times *times, const struct profile_stack *sample, uint32_t stack)
{
    bool keeps_label = profile_header(times->index->profile)->columns.are_kept;
    struct events_move move = {stack, sample->weight};
    if (sample->time_ns) {
        times->first_ns = times->first_ns && times->first_ns < sample->time_ns ? times->first_ns
                                                                               : sample->time_ns;
        times->last_ns = times->last_ns > sample->time_ns ? times->last_ns : sample->time_ns;
    }
    if (sample->time_ns && !keeps_label) {
        events_add(&times->labelled, (struct event){stack, sample->time_ns, 0, sample->weight});
        move.weight = 0;
    }
    buffer_append(&times->moves, &move, sizeof move);
    uint32_t lane = times->track_count ? time_code_lane(times->lanes, sample->labels) : 0;
    for (struct pprof_track *track = times->tracks; track < times->tracks + times->track_count;
         track++) {
        if (track->is_damaged)
            continue;
        uint64_t value = (uint64_t)sample->values[track->fields.value[PPROF_TIMES_COLUMN]];
        struct time_code_sample listed = {lane, value / track->fields.value[PPROF_TIMES_UNIT]};
        buffer_append(&track->samples, &listed, sizeof listed);
        track->is_damaged = value > track->room;
        track->room -= value;
    }
}

static bool decode(const struct pprof_track *track, struct events *events)
{
    const uint64_t *value = track->fields.value;
    struct time_code code = {(const struct time_code_sample *)track->samples.bytes,
                             (uint32_t)(track->samples.size / sizeof *code.samples),
                             value[PPROF_TIMES_FIRST_STEP], (unsigned)value[PPROF_TIMES_DOUBLINGS]};
    bool is_good = time_code_checksum(&code) == value[PPROF_TIMES_CHECKSUM] &&
                   time_code_read(&code, track->code, events);
    if (!is_good)
        events_release(events);
    return is_good;
}

/* A column that gives no weights keeps its events in its own unit. */
static bool read_other(const struct pprof_times *times, const struct pprof_track *track)
{
    const struct time_code_sample *samples = (const void *)track->samples.bytes;
    const struct events_move *moves = (const void *)times->moves.bytes;
    struct buffer own = {0};
    struct events events = {0};
    size_t count = track->samples.size / sizeof *samples;
    for (size_t i = 0; i < count; i++)
        buffer_append(
            &own,
            &(struct events_move){moves[i].stack,
                                  samples[i].amount * track->fields.value[PPROF_TIMES_UNIT]},
            sizeof *moves);
    bool is_good = decode(track, &events);
    events_transfer(
        profile_column_events(times->index->profile, track->fields.value[PPROF_TIMES_COLUMN]),
        &events, (const void *)own.bytes, count);
    events_release(&events);
    free(own.bytes);
    return is_good;
}

static void widen(struct profile *profile, uint64_t first_ns, uint64_t end_ns)
{
    struct profile_header *header = profile_header(profile);
    uint64_t known_ns = header->start_ns ? profile_end_ns(profile) : 0;
    header->end_ns = known_ns > end_ns ? known_ns : end_ns;
    if (!header->start_ns || first_ns < header->start_ns)
        header->start_ns = first_ns;
}

/* A sum with a file that had no start has none either. */
static void find_extent(struct profile *profile)
{
    const struct events *events = profile_events(profile);
    for (size_t i = 0; i < events_count(events); i++) {
        struct event event = events_at(events, i);
        if (event.time_ns)
            widen(profile, event.time_ns,
                  event.time_ns + (event.span_ns ? event.span_ns : events_step_ns(events)));
    }
}

bool pprof_times_finish(struct pprof_times *times)
{
    struct profile *profile = times->index->profile;
    struct profile_header *header = profile_header(profile);
    struct events coded = {0};
    bool is_good = true, has_start = header->start_ns;
    for (struct pprof_track *track = times->tracks; track < times->tracks + times->track_count;
         track++) {
        if (track->is_damaged)
            is_good = false;
        else if (columns_is_of_weights(header, track->fields.value[PPROF_TIMES_COLUMN]))
            is_good &= !events_count(&coded) && decode(track, &coded);
        else if (header->columns.are_kept)
            is_good &= read_other(times, track);
    }
    if (coded.has_times || events_count(&times->labelled)) {
        header->keep_order = true;
        *profile_events(profile) = times->labelled;
        times->labelled = (struct events){0};
        events_transfer(profile_events(profile), &coded, (const void *)times->moves.bytes,
                        times->moves.size / sizeof(struct events_move));
    }
    if (times->first_ns)
        widen(profile, times->first_ns, times->last_ns + 1);
    if (!has_start)
        find_extent(profile);
    events_release(&coded);
    return is_good;
}
