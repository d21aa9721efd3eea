/* Each process limits its own patterns. This holds all of a recording's processes to that limit. */
#pragma once

#include "agent/session/session.h"

/* Replaces the sample's pattern, if there is no place for it. */
void pattern_limit_apply(struct session *session, struct program *program, struct sample *sample);
