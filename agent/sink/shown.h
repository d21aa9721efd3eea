/* A session's profiles as they are written or sent: with --no-idle, without the idle waits. */
#pragma once

#include "agent/session/session.h"

struct shown {
    struct profile *profiles[MODES_AT_ONCE + 1];
    struct profile *copy; /* private */
};

struct shown shown_open(const struct session *session);
void shown_close(struct shown *shown);
