/* What a subscriber asks for, against what the running recording samples. */
#pragma once

#include "agent/inject/port.h"
#include "agent/session/session.h"

enum terms {
    TERMS_MET,
    TERMS_NEARLY, /* it can do with what there is, though an option that was given has no effect */
    TERMS_UNMET,
};

/* Unless they are met, `lack` completes "the recording that runs in it ". */
enum terms terms_judge(const struct options *options, const struct port_recording *recording,
                       struct error *lack);

/* Warns of each way in which the session gets something else than it has asked for. */
void terms_accept(struct session *session, const struct port_recording *recording);

/* Counts one program's periods anew, at another rate. Zeroed but for its seed, it has seen none. */
struct rate_change {
    uint64_t seed, taken, given;
};

/* Returns the sample's weight at the rate `to`, which may be 0. The sum of those is right to 1. */
uint64_t terms_change_rate(struct rate_change *change, uint64_t weight, uint32_t from, uint32_t to);

/* Cuts a stack as a walk with that limit would have. */
void terms_cut(struct sample *sample, uint32_t max_depth);
