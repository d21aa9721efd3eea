/* What the VMs were doing during a profile. */
#pragma once

#include <stdint.h>

struct profile;
struct profile_stack;

enum profile_activity {
    PROFILE_ACTIVITY_UNKNOWN,
    PROFILE_COMPILED,
    PROFILE_INTERPRETED,
    PROFILE_IN_C,
    PROFILE_IN_COLLECTOR,
    PROFILE_IN_COMPILER,
    PROFILE_OUTSIDE,
    PROFILE_ACTIVITIES
};

/* As a label's value: "compiled", "gc" and so on; "" if unknown. */
const char *activity_label(enum profile_activity activity);

enum profile_activity activity_of_stack(const struct profile_stack *stack);

/* Such as "70.9% compiled, 29.1% in C"; NULL if no weight is in a VM. The caller frees it. */
char *activity_line(const uint64_t weights[PROFILE_ACTIVITIES], uint64_t unsampled);

/* The same for the stacks that the profile holds. */
char *activity_of_profile(const struct profile *profile);
