/* Turning samples into the stacks of a session's profile: root frames, names and labels. */
#pragma once

#include "agent/session/session.h"

/* For the session's current profile. The caller frees it. */
struct naming *naming_new(const struct session *session);

void naming_add(struct naming *naming, struct program *program, const struct sample *sample);
