/* Moments as people write and read them. */
#pragma once

#include "collapse/base/error.h"
#include "collapse/model/time_range.h"

#include <time.h>

enum moment_kind {
    MOMENT_NONE,
    MOMENT_ELAPSED, /* since the recording's start */
    MOMENT_OF_DAY,
    MOMENT_DATED,
};

struct moment {
    enum moment_kind kind;
    const char *text;
    struct tm parts; /* tm_gmtoff counts if it has a zone. Otherwise it is local time */
    bool has_zone;
    uint64_t nanoseconds; /* past its second, or elapsed */
};

/* +12.5, 14:05, 14:05:30.25, or ISO 8601 with a date. The text must outlive the moment. */
bool moment_parse(const char *text, struct moment *moment);

struct moment_range {
    struct moment from, to;
};

/* Finds the range among the parts of a recording, of which there is at least one. It overlaps the
 * whole, and is in whole steps. Where a time of day or a local time could be several moments, the
 * latest that was recorded is taken, and `is_one_of_several` says so. */
bool moment_resolve(const struct moment_range *asked, const struct time_range *parts, size_t count,
                    struct time_range *range, bool *is_one_of_several, struct error *error);

/* "2026-03-01 14:05:00.00 to 14:06:00.00 UTC", in the zone that was asked in. The caller frees it.
 */
char *moment_describe(const struct moment_range *asked, struct time_range range);
