/* Turning samples into the stacks of a session's profile: root frames, names and labels. */
#pragma once

#include "agent/session/session.h"

/* For one profile. The caller frees it. */
struct naming *naming_new(const struct session *session, struct profile *profile);

/* Returns the number of the stack. */
uint32_t naming_add(struct naming *naming, struct program *program, const struct sample *sample);
