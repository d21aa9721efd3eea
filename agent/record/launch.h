/* Running the command to be profiled. One launch in a run of luasamp. */
#pragma once

#include "agent/session/session.h"

/* Forks a child that waits for launch_start, so that its pid can name the output. Returns -1 on
 * failure. The child ends by itself if luasamp does first. */
pid_t launch_prepare(char **command, struct error *error);

/* For a caller that leaves the terminal to the command: job control then follows the command too.
 * Before launch_start. */
void launch_share_terminal(void);

/* Adds the session's sources and lets the command run. From here on, luasamp's signals go to the
 * command instead. */
bool launch_start(struct session *session, struct error *error);

/* Waits for the command. Returns its exit status: 128+N for a signal, 127 or 126 if it could not
 * be run. */
int launch_wait(void);

/* Whether that status is the one that a sample gives a program which has reset SIGPROF unseen. */
bool launch_may_have_killed(int status);
