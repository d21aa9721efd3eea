/* Watches for processes that keep step with the kernel's tick (see lockstep.h), and has the profile
 * say so. */
#pragma once

#include "agent/run/session.h"

void step_watch_add(struct session *session);
