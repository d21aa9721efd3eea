/* The latest CPU samples, kept to say what a slow call was doing: its entry function is often a
 * dispatcher that every request shares. */
#pragma once

#include "agent/symbols/program.h"
#include "preload/wire/call.h"

enum {
    RECENT_DEPTH = 5
};

struct recent;

/* The caller frees it. */
struct recent *recent_new(void);

void recent_add(struct recent *recent, const struct program *program, const struct sample *sample);

/* What the samples of a call's thread show between its start and its end. */
struct finding {
    uint64_t weight;      /* of all */
    uint64_t leaf_weight; /* of those in the script function that has most */
    uint32_t depth;       /* one of its stacks: script frames, leaf first */
    struct frame frames[RECENT_DEPTH];
};

struct finding recent_find(const struct recent *recent, const struct program *program,
                           const struct call *call);
