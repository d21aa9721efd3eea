/* What was learnt about one interpreter binary, once, by calibration or from its file.
 *
 * Plain data with no pointer: addresses are offsets from the module's base, so the same facts serve
 * every process that maps the file, and the agent. They may have been written by a profiled
 * process: a walker bounds every count and index that it takes from them. */
#pragma once

#include <stdint.h>

enum {
    FACTS_DATA_SIZE = 12 * 1024
};

struct facts {
    uint64_t module;                    /* the fingerprint */
    char walker[8];                     /* the name of a struct walker */
    char version[56];                   /* for people: "Lua 5.4.4" */
    char problem[256];                  /* empty if usable; else why not, and the fix */
    uint64_t closer;                    /* the function under which a closing VM finalizes; or 0 */
    uint64_t data[FACTS_DATA_SIZE / 8]; /* the walker's own struct; may alias */
};

/* A program started with the library preloaded and this variable set to a descriptor writes there
 * a struct facts for each runtime that it has loaded, and exits before main. */
#define CALIBRATE_VARIABLE "LUASAMP_CALIBRATE"
