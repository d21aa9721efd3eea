/* The times of a pprof file's samples, in about a byte for each event. docs/formats.md has the
 * code.
 *
 * The file already says what each sample adds up to, and in which thread. So the code tells each
 * thread's events in order of time, and draws each one's sample from what is left of those sums. */
#pragma once

#include "collapse/base/buffer.h"
#include "collapse/base/span.h"
#include "collapse/model/events.h"
#include "collapse/model/labels.h"

struct table;

/* The events' stacks are numbers of these. Their amounts add up to less than 2^63. */
struct time_code_sample {
    uint32_t lane;
    uint64_t amount;
};

struct time_code {
    const struct time_code_sample *samples;
    uint32_t sample_count;
    uint64_t first_step; /* the one with the earliest event, counted from the epoch */
    unsigned doublings;  /* of the step */
};

/* The lane of the file's next sample. `lanes` is a set that starts empty. */
uint32_t time_code_lane(struct table *lanes, struct labels labels);

/* Tells whether a code was made for these samples. */
uint32_t time_code_checksum(const struct time_code *code);

/* Each sample's events add up to its amount. Sets the steps of `code`. The caller frees the bytes.
 */
struct buffer time_code_write(struct time_code *code, const struct events *events);

/* `events` is empty. False if the bytes are damaged. */
bool time_code_read(const struct time_code *code, struct span bytes, struct events *events);
