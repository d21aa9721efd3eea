/* The summary's line on the time spent in matching patterns. */
#pragma once

#include "agent/session/session.h"

/* Suggests --patterns; or, with it, tells what could not be named. */
void summary_patterns_print(const struct session *session, FILE *out);
