/* The stacks that one entry was seen in. */
#pragma once

#include "agent/symbols/program.h"
#include "collapse/model/stalls.h"

/* Zeroed, there are none. */
struct sightings {
    struct profile *frames;
    struct table *stacks; /* a state and frames -> a weight */
    uint64_t weights[STALL_STATES];
    bool has_script;
};

/* Weights count only against others of their state. */
void sightings_add(struct sightings *sightings, struct program *program,
                   const struct sample *sample, bool lines, enum stall_state state,
                   uint64_t weight);

/* Shares each state's time among the stacks, and gives the stall the heaviest. The caller frees
 * what is returned, once it is done with the stall. */
void *sightings_share(const struct sightings *sightings, struct stall *stall);

void sightings_free(struct sightings *sightings);
