/* Turning samples into the stacks of a session's profile: root frames, names and labels. */
#pragma once

#include "agent/session/session.h"

/* For the session's current profile. */
struct naming *naming_new(const struct session *session);

/* Whether -L, -C and --service let the sample through. */
bool naming_wanted(const struct options *options, const struct program *program,
                   const struct sample *sample);

void naming_add(struct naming *naming, struct program *program, const struct sample *sample);
