/* What the virtual machines were doing, in a line. */
#pragma once

#include "collapse/model/profile.h"
#include "preload/wire/record.h"

/* NULL if none was running. The caller frees it. */
char *activity_describe(const uint64_t weights[ACTIVITY_COUNT]);

/* For a sample's `activity`, which may be out of range. */
enum profile_activity activity_in_profile(unsigned activity);
