/* The texts of --help. */
#pragma once

#include "agent/cmd/command.h"
#include "agent/options/option_table.h"

void help_print_commands(FILE *out);
void help_print(const struct command *command);

/* Whether that taker shows the option. */
bool help_lists(const struct option_row *row, unsigned taker);

/* The option's line of help for that taker, or "" if it is not shown. The caller frees it. */
char *help_of(const struct option_row *row, unsigned taker);

/* A text of the row, with {words} and {modes} filled in. The caller frees it. */
char *help_expand(const struct option_row *row, const char *text);
