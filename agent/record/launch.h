/* Running the command to be profiled. One launch in a run of luasamp. */
#pragma once

#include "agent/session/session.h"

#include <stdio.h>

/* Forks a child that waits for launch_start, so that its pid can name the output. Returns -1 on
 * failure. The child ends by itself if luasamp does first. Unless `held` is NULL, it writes there
 * what would have gone to the terminal. */
pid_t launch_prepare(char **command, FILE *held, struct error *error);

/* Adds the engine and lets the command run. From here on, luasamp's signals go to the
 * command instead; with `keeps_terminal`, not those of job control. */
bool launch_start(struct session *session, bool keeps_terminal, struct error *error);

/* Waits for the command. Returns its exit status: 128+N for a signal, 127 or 126 if it could not
 * be run. */
int launch_wait(void);

/* Whether that status is the one that a sample gives a program which has reset SIGPROF unseen. */
bool launch_may_have_killed(int status);
