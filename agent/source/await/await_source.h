/* --mode await: polls the suspended coroutines of each process, from outside. */
#pragma once

#include "agent/session/session.h"

void await_source_add(struct session *session);
