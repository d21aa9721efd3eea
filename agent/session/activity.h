/* What the virtual machines were doing, in a profile's terms. */
#pragma once

#include "collapse/model/profile.h"
#include "preload/wire/record.h"

/* For a sample's `activity`, which may be out of range. */
enum profile_activity activity_in_profile(unsigned activity);
