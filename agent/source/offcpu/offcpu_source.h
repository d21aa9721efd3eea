/* The source of time off the CPU. It polls each process that is given to session_follow. */
#pragma once

#include "agent/session/session.h"

void offcpu_source_add(struct session *session);
