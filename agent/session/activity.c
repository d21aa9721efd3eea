#include "agent/session/activity.h"

enum profile_activity activity_in_profile(unsigned activity)
{
    static const enum profile_activity in_profile[ACTIVITY_COUNT] = {
        [ACTIVITY_OUTSIDE] = PROFILE_OUTSIDE,   [ACTIVITY_INTERPRETED] = PROFILE_INTERPRETED,
        [ACTIVITY_COMPILED] = PROFILE_COMPILED, [ACTIVITY_C] = PROFILE_IN_C,
        [ACTIVITY_GC] = PROFILE_IN_COLLECTOR,   [ACTIVITY_JIT_COMPILER] = PROFILE_IN_COMPILER,
    };
    return activity < ACTIVITY_COUNT ? in_profile[activity] : PROFILE_OUTSIDE;
}
