/* Watches for processes that keep step with the kernel's tick (see lockstep.h), and has the profile
 * say so.
 *
 * Where such a process has events, only its time in the kernel is in doubt, and often most of that
 * goes to reading the clock. Each such call costs the same, so the events that fall in one are a
 * fair draw of its callers: the last of them lends its stack to a tick that finds such a call. */
#pragma once

#include "agent/session/session.h"

/* The session owns it. */
struct lockstep_check *lockstep_check_add(struct session *session);

/* For every sample of the library's, in a union sample_buffer. */
void lockstep_check_see(struct lockstep_check *self, struct program *program,
                        struct sample *sample);
