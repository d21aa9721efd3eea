/* The times of a pprof file's samples: those of luasamp's own field, and `timestamp` labels. */
#pragma once

#include "collapse/model/time_code.h"
#include "collapse/read/pprof.h"

/* The times of one column. */
struct pprof_track {
    struct protobuf_flat fields;
    struct span code;
    struct buffer samples; /* of struct time_code_sample */
    uint64_t room;         /* for more amounts */
    bool is_damaged;
};

struct pprof_times {
    struct pprof_index *index;
    struct pprof_track tracks[MODES_AT_ONCE];
    size_t track_count;
    struct table *lanes;
    struct buffer moves; /* a struct events_move for each sample */
    struct events labelled;
    uint64_t first_ns, last_ns; /* of the labels */
};

/* The columns have been read. */
void pprof_times_begin(struct pprof_times *times, struct pprof_index *index);

/* Each sample in turn, with the time of its label if it has one. It went to that stack. */
void pprof_times_note(struct pprof_times *times, const struct profile_stack *sample,
                      uint32_t stack);

/* Gives the profile its events, if the file has any time. False if some were damaged, and are left
 * unknown. */
bool pprof_times_finish(struct pprof_times *times);

void pprof_times_free(struct pprof_times *times);
