/* Learning a runtime's facts from its file, where the library cannot learn them by itself: one
 * that exports no API, a Perl that no table covers. Each declares itself with INSPECTOR. */
#pragma once

#include "agent/symbols/program.h"

struct inspection {
    const struct program_identity *owner; /* do nothing with more privilege than this */
    const char *path;                     /* as the process sees it */
    const uint8_t *file;                  /* the whole file; untrusted */
    size_t size;
};

struct inspector {
    /* `facts` has `module` set. It also holds the calibrator's result, with its problem, if one
     * recognised the file. Returns true if it has changed them. */
    bool (*inspect)(const struct inspection *inspection, struct facts *facts);
};

#define INSPECTOR(identifier, ...)                                                                 \
    static const struct inspector identifier = {__VA_ARGS__};                                      \
    static const struct inspector *const identifier##_entry                                        \
        __attribute__((used, section("luasamp_inspectors"))) = &identifier

/* Offers a module of the program to each inspector, until one changes the facts. */
bool file_facts_learn(struct program *program, struct facts *facts);
