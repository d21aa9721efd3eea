/* How the library recognises a runtime and learns its facts. Each runtime's folder here
 * declares itself with CALIBRATOR. */
#pragma once

#include "preload/walk/walk.h"

struct candidate {
    struct memory *memory;
    const struct module *module;
    const struct settings *settings;
};

struct calibrator {
    const char *walker;

    /* Called for every loaded module, so it is cheap: it looks at exports and runs nothing. */
    bool (*detect)(const struct candidate *candidate);

    /* Fills in `version` and either `data` or `problem`. With runs_code it is called in a throwaway
     * copy of the process, where it may run the interpreter, take signals, crash or leak. That copy
     * has one thread, and locks that others held stay held: avoid malloc, stdio and the loader. */
    void (*calibrate)(const struct candidate *candidate, struct facts *facts);
    bool runs_code;
};

#define CALIBRATOR(identifier, ...)                                                                \
    static const struct calibrator identifier = {__VA_ARGS__};                                     \
    static const struct calibrator *const identifier##_entry                                       \
        __attribute__((used, section("luasamp_calibrators"))) = &identifier

/* A function or variable that the probed module exports, or NULL. */
static inline void *candidate_symbol(const struct candidate *candidate, const char *name)
{
    return (void *)module_export(candidate->memory, candidate->module, name);
}

/* With runs_code: the native stack, whose first frame is the caller of this function. Holds until
 * the next call. */
struct walk *calibrate_backtrace(const struct candidate *candidate);
