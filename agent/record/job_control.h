/* Job control for a command that luasamp stands in for. A shell sees only luasamp, so that stops
 * whenever the command has. For signal handlers, with every signal blocked. */
#pragma once

#include <sys/types.h>

/* Stops as that signal would have stopped us, until we are continued. */
void job_control_stop_self(int number);

/* To be called when the command's state may have changed. Returns once neither is stopped. */
void job_control_follow(pid_t command);
