/* Turning samples into the stacks of a profile: filters, root frames, names and labels. */
#pragma once

#include "agent/options/options.h"
#include "agent/symbols/program.h"

struct stacks;

/* With `labelled`, stacks of different processes, threads and services stay apart. */
struct stacks *stacks_new(const struct options *options, bool labelled);
void stacks_free(struct stacks *stacks);

/* Whether -L, -C and --service let the sample through. */
bool stacks_wanted(const struct stacks *stacks, const struct program *program,
                   const struct sample *sample);

void stacks_add(struct stacks *stacks, struct profile *profile, struct program *program,
                const struct sample *sample);

/* Before adding to another profile. */
void stacks_forget(struct stacks *stacks);
