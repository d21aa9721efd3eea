/* The part of a profile that lies between two moments. */
#pragma once

#include "collapse/model/profile.h"

/* What to say of a short range of a profile in this mode, which may be NULL; or NULL. */
const char *time_range_caveat(const struct profile_mode *mode);
#define TIME_RANGE_LONG_NS UINT64_C(10000000000)

/* In nanoseconds, and for a profile since the epoch. It includes the first and not the second. */
struct time_range {
    uint64_t from_ns, to_ns;
};

bool time_range_overlaps(struct time_range left, struct time_range right);
bool time_range_contains(struct time_range whole, struct time_range part);

/* When a profile was recorded. */
struct time_extent {
    struct time_range range; /* never empty, unless it is all zero: the profile does not say */
    uint64_t reach_ns;       /* its start, or that of a stall which began earlier */
};

struct time_extent time_range_extent(const struct profile *profile);

/* How a cut falls short of what was asked. */
enum {
    TIME_RANGE_WHOLE = 1,    /* its samples have no times, so all are kept */
    TIME_RANGE_WIDENED = 2,  /* to the steps of its times */
    TIME_RANGE_PARTIAL = 4,  /* some samples have no time, and are left out */
    TIME_RANGE_HAS_GAPS = 8, /* it is not known for how much of the range it was recording */
};

/* Replaces the profile, whose extent is known, with its samples, stalls and heap sizes in the
 * range, which is in whole steps. The header's times become those of the part, or 0 if it was not
 * recording then. Returns TIME_RANGE_ flags. */
unsigned time_range_cut(struct profile **profile, struct time_range range);
