/* The one place that joins sources to sinks. The mode chooses the sources, the target chooses the
 * engine, and a command chooses the sinks. */
#pragma once

#include "agent/session/session.h"

#include <stdio.h>
#include <sys/socket.h>

enum {
    RECORD_MAX_SINKS = 8
};

struct recording {
    const struct options *options;
    sink_adder *sinks[RECORD_MAX_SINKS + 1]; /* in order, up to a NULL */
    void (*say)(const char *text);           /* shows a warning or an error */
    bool keeps_terminal; /* job control and the window stay luasamp's own, not the command's */
    FILE *held_output;   /* optional; takes what a command writes to the terminal */
};

/* Launches the options' command or attaches to their process. Returns the exit status. */
int record_run(const struct recording *recording);

/* The same for the process tree of a preloaded library, which has started us as its sidecar. */
int record_as_sidecar(const struct recording *recording, const struct ucred *host);
