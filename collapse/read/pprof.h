/* Reading pprof. Its messages refer to each other in any order, so they are indexed first. */
#pragma once

#include "collapse/model/profile.h"
#include "collapse/read/protobuf.h"
#include "collapse/read/read.h"

/* Whether a file that starts like this is pprof and not text. */
bool read_is_pprof(struct span start);

bool read_pprof(struct input *input, struct profile *profile, const struct read_options *options);

struct pprof_index {
    struct input *input;
    struct profile *profile;
    struct span whole;
    struct protobuf_flat top;
    struct buffer string_bytes;                     /* each string, with a NUL */
    struct buffer string_offsets;                   /* a uint32_t for each */
    struct table *mappings, *locations, *functions; /* id -> pprof_entry */
    struct buffer frames; /* uint32_t: each resolved location's frames, leaf first */
    uint64_t spent;       /* bytes that references have expanded to */
};

bool pprof_index_build(struct pprof_index *index, struct input *input, struct profile *profile);
void pprof_index_free(struct pprof_index *index);

/* Fails the input for this cause. Returns false. */
bool pprof_damaged(struct pprof_index *index, const char *cause);

/* Counts bytes against READ_MAX_UNPACKED: a small file can refer to a large thing many times. */
bool pprof_spend(struct pprof_index *index, size_t size);

/* Gives "" and fails the input if there is no such string. */
const char *pprof_string(struct pprof_index *index, uint64_t number);

/* The location's frames, leaf first; valid until the next call. NULL on failure. */
const uint32_t *pprof_location(struct pprof_index *index, uint64_t id, size_t *count);

/* How weights are made of a sample's values. */
struct pprof_weights {
    size_t column;
    uint64_t multiplier, divisor;
    bool are_usual; /* they are those of the file's default type */
};

/* Sets the columns, mode, type and frequency of the profile's header. `wanted` is
 * read_options.mode. */
bool pprof_choose_weights(struct pprof_index *index, const char *wanted,
                          struct pprof_weights *weights);
