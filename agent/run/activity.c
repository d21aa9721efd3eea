#include "agent/run/activity.h"

#include "collapse/model/activity.h"

enum profile_activity activity_in_profile(unsigned activity)
{
    static const enum profile_activity in_profile[ACTIVITY_COUNT] = {
        [ACTIVITY_OUTSIDE] = PROFILE_OUTSIDE,   [ACTIVITY_INTERPRETED] = PROFILE_INTERPRETED,
        [ACTIVITY_COMPILED] = PROFILE_COMPILED, [ACTIVITY_C] = PROFILE_IN_C,
        [ACTIVITY_GC] = PROFILE_IN_COLLECTOR,   [ACTIVITY_JIT_COMPILER] = PROFILE_IN_COMPILER,
    };
    return activity < ACTIVITY_COUNT ? in_profile[activity] : PROFILE_OUTSIDE;
}

char *activity_describe(const uint64_t weights[ACTIVITY_COUNT])
{
    uint64_t in_profile[PROFILE_ACTIVITIES] = {0};
    for (unsigned i = 0; i < ACTIVITY_COUNT; i++)
        in_profile[activity_in_profile(i)] = weights[i];
    return activity_line(in_profile, 0);
}
