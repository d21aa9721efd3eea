/* The source that shows a session as it runs, for `luasamp top`: on the screen if stdout is a
 * terminal, else as a table of plain text for each period. One in a run of luasamp. */
#pragma once

#include "agent/session/session.h"

/* Add it before the sources of samples, so that it is closed after them and shows their last. It
 * takes the screen once the session runs. `title` must outlive the session. */
void live_add(struct session *session, const char *title, uint64_t period_ns);

/* Keeps a message on the screen. True if that hides stderr now: the caller should hold it back. */
bool live_note(const char *text);

/* Whether the user has pressed q. */
bool live_was_quit(void);
