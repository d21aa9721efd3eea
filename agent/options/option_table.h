/* Every option of every command. Parsing, --help, the LUASAMP_ variables, the man page and the
 * shells' completions all come from these rows. */
#pragma once

#include "agent/options/option_values.h"

struct option_row {
    const char *name;     /* NULL if there is only a letter */
    const char *argument; /* its name in the help; NULL if it takes none */
    char letter;          /* or 0 */
    unsigned takers;      /* FOR_ flags */

    /* What it does. One that does nothing is accepted, with a note that says so. */
    struct option_value value;
    const char *preset; /* read in place of an argument */
    struct {
        struct option_field field;
        int constant;
    } sets[2];
    const char *separator; /* in its variable, this stands for repeating the option */

    unsigned unlisted; /* takers that have no use for it, and do not show it */
    unsigned refused;  /* the same, and they learn from options.refused if it changed anything */

    /* In these texts {words} stands for the value's words, and {modes} for the modes. */
    const char *help; /* NULL hides the option everywhere */
    struct {
        unsigned takers;
        const char *text;
    } other_help[3];
    const char *manual;

    /* "file", "folder" or "pid"; or, of the value's words, a "list" with commas or a "key" before
     * `=`. NULL completes one of those words, if there are any. */
    const char *completion;
    const char *const *abbreviations; /* that a later name would make ambiguous; up to a NULL */
};

/* Ends with a row that has no takers. */
extern const struct option_row option_rows[];

enum {
    OPTION_VARIABLE_SIZE = 64
};

/* LUASAMP_MAX_DEPTH for --max-depth. */
void option_variable(const struct option_row *row, char variable[OPTION_VARIABLE_SIZE]);
