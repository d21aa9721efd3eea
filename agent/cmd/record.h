/* `luasamp record`, for the commands that are other spellings or uses of it. */
#pragma once

#include "agent/session/session.h"

/* With `needs_pid` the first word that is no option is a pid, not a command. */
int record_run(int argc, char **argv, bool needs_pid);

/* What a command does with the session in place of writing a profile and a summary. */
struct record_use {
    void (*begin)(struct session *session); /* before any source is added */
    bool (*report)(struct session *session, struct error *error);
    /* Optional. Fits a warning or an error to this command, whose options are not record's. */
    void (*reword)(struct error *message);
};

/* Launches or attaches, and returns the exit status. `use` may be NULL. */
int record_target(const struct options *options, const struct record_use *use);
