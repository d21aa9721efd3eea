/* Time off the CPU, wall-clock time and kernel frames. */
#pragma once

#include "agent/session/session.h"

/* Adds the sources that the session's mode and kernel options need, if any. They learn of
 * processes through session_follow. Call it before adding the sources of CPU samples: those are
 * then closed first, and their last samples are still amended. */
bool offcpu_start(struct session *session, struct error *error);
