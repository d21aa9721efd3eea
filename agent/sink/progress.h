/* The line that shows an attached recording's time and samples on a terminal. */
#pragma once

#include "agent/session/session.h"

/* Does nothing with --quiet, or unless stderr is a terminal. Add it last: it is then gone from the
 * screen before anything else is closed. */
void progress_add(struct session *session);

/* Erases the line, if it is showing, to make way for a message. */
void progress_clear(void);
