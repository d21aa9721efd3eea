/* The time of stalls as a profile, such as `record --mode wall` would have made of them. */
#pragma once

#include "collapse/model/stalls.h"

/* For time that no sample saw, as a leaf; and for time whose state is not known. */
#define STALL_NO_STACK "[no stack]"
#define STALL_NO_STATE "[off the CPU]"

/* Empty. It counts microseconds. */
struct profile *stall_time_new(void);

/* Adds the stall's whole duration, with its labels; and with `extra`, unless that is NULL. */
void stall_time_add(struct profile *profile, const struct stall *stall,
                    const struct profile *frames, const struct label *extra);
