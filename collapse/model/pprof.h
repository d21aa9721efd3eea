/* The numbers and names of pprof's profile.proto, and how luasamp's profiles use them.
 *
 * A frame's kind is the name of its location's mapping. A function's name is the whole text of
 * its frame, `name (file:line of definition)`, because viewers merge functions of equal name. */
#pragma once

#include "collapse/model/profile.h"

enum {
    PPROF_VARINT = 0,
    PPROF_FIXED64 = 1,
    PPROF_BYTES = 2,
    PPROF_FIXED32 = 5,
};

enum {
    PPROF_SAMPLE_TYPE = 1,
    PPROF_SAMPLE = 2,
    PPROF_MAPPING = 3,
    PPROF_LOCATION = 4,
    PPROF_FUNCTION = 5,
    PPROF_STRING = 6,
    PPROF_TIME = 9,
    PPROF_DURATION = 10,
    PPROF_PERIOD_TYPE = 11,
    PPROF_PERIOD = 12,
    PPROF_COMMENT = 13,
    PPROF_DEFAULT_TYPE = 14,
    PPROF_TIMES = 1000, /* luasamp's own, which other readers skip */
    PPROF_END = 1001,   /* the same; only in a sum with gaps */

    PPROF_TIMES_COLUMN = 1,
    PPROF_TIMES_UNIT = 2,
    PPROF_TIMES_DOUBLINGS = 3,
    PPROF_TIMES_FIRST_STEP = 4,
    PPROF_TIMES_CHECKSUM = 5,
    PPROF_TIMES_CODE = 6,

    PPROF_ID = 1, /* of a mapping, location or function */

    PPROF_TYPE_NAME = 1,
    PPROF_TYPE_UNIT = 2,

    PPROF_SAMPLE_LOCATION = 1,
    PPROF_SAMPLE_VALUE = 2,
    PPROF_SAMPLE_LABEL = 3,

    PPROF_LABEL_KEY = 1,
    PPROF_LABEL_TEXT = 2,
    PPROF_LABEL_NUMBER = 3,
    PPROF_LABEL_UNIT = 4,

    PPROF_MAPPING_START = 2,
    PPROF_MAPPING_OFFSET = 4,
    PPROF_MAPPING_FILE = 5,
    PPROF_MAPPING_HAS_FUNCTIONS = 7,
    PPROF_MAPPING_HAS_FILES = 8,
    PPROF_MAPPING_HAS_LINES = 9,

    PPROF_LOCATION_MAPPING = 2,
    PPROF_LOCATION_ADDRESS = 3,
    PPROF_LOCATION_LINE = 4,

    PPROF_LINE_FUNCTION = 1,
    PPROF_LINE_NUMBER = 2,

    PPROF_FUNCTION_NAME = 2,
    PPROF_FUNCTION_SYSTEM_NAME = 3,
    PPROF_FUNCTION_FILE = 4,
    PPROF_FUNCTION_START_LINE = 5,
};

enum {
    PPROF_KINDS = PROFILE_ROOT + 1,
    PPROF_SECOND = 1000000000, /* in nanoseconds */
};

/* The starts of the comments that carry the fields of profile_header with these names. */
#define PPROF_OBSERVATIONS "observations="
#define PPROF_COLUMN_OBSERVATIONS "observations of %s="
#define PPROF_OBSERVATIONS_ASSUMED "observations_assumed"
#define PPROF_UNSAMPLED_HIDDEN "unsampled_hidden="
#define PPROF_UNFILTERED "unfiltered="
#define PPROF_KEEPS_STEP "keeps_step: "

/* The type of a count of samples. The period's type says of what. */
#define PPROF_SAMPLES "samples"

/* Other tools give a sample's time since the epoch as a numeric label. */
#define PPROF_TIME_KEY "timestamp"
#define PPROF_TIME_UNIT "nanoseconds"

/* The extra field of a file's gzip header, which tells its time_extent without unpacking it. */
#define PPROF_EXTENT_START                                                                         \
    {                                                                                              \
        'L', 'S', 3 * sizeof(uint64_t), 0                                                          \
    }
struct __attribute__((packed)) pprof_extent {
    uint8_t start[4];
    uint64_t from_ns, to_ns, reach_ns; /* little-endian */
};

static inline const char *pprof_mapping_name(enum profile_kind kind)
{
    static const char *const names[PPROF_KINDS] = {
        [PROFILE_NATIVE] = "[native]", [PROFILE_LUA] = "[lua]",
        [PROFILE_PERL] = "[perl]",     [PROFILE_KERNEL] = "[kernel.kallsyms]",
        [PROFILE_MARKER] = "[marker]", [PROFILE_ROOT] = "[process]",
    };
    return names[kind];
}
