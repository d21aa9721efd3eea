/* The invitation in the host's environment, by which the programs that it starts join the profile.
 * A program that finds one to nowhere makes no system call on its account. */
#pragma once

#include "preload/wire/join.h"

#include <stdbool.h>

/* The value of an environment variable; NULL if it is unset or empty. */
char *session_variable(const char *name);

void session_export(const struct invitation *invitation);

/* Exports one to nowhere, so that children do not repeat a complaint. */
void session_forgo(void);

/* Turns the one that is there into one to nowhere, in place. */
void session_renounce(void);
bool session_is_renounced(const char *value);
