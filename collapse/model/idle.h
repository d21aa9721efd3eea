/* Telling a thread that waits for work from one that waits in the middle of it.
 *
 * It goes by the names in one stack, so that every format, and both sides of a comparison, get the
 * same verdict. In doubt a wait is not idle. docs/offcpu.md has the rules. */
#pragma once

#include "collapse/model/profile.h"

/* What it has worked out about a profile's frames. The profile must outlive it, and gain none. */
struct idle;

struct idle *idle_new(const struct profile *profile);
void idle_free(struct idle *idle);

/* For a stack or an event of that profile. Never true in a profile of CPU samples or of memory. */
bool idle_is_wait(const struct idle *idle, const struct profile_stack *stack);

/* Whether the profile holds waits, or does not say what it holds. */
bool idle_applies(const struct profile *profile);

/* The weight of the idle waits. */
uint64_t idle_total(const struct profile *profile);

/* A sentence that suggests --no-idle, if they are most of the profile; else NULL. The caller frees
 * it. */
char *idle_advice(const struct profile *profile);
