/* Every option: its spellings, its help, and how its value is read. */
#pragma once

#include "agent/options/options.h"

struct option_row;

/* `value` is NULL for an option that takes none. The error need not name the option. */
typedef bool option_setter(struct options *options, const char *value, struct error *error);

struct option_row {
    const char *name;     /* NULL if there is only a letter */
    char letter;          /* or 0 */
    const char *argument; /* its name in the help; NULL if it takes none */
    option_setter *set;   /* NULL for one that is accepted, and has no effect */
    const char *help;     /* NULL hides it */
};

extern const struct option_row option_rows[];
extern const size_t option_row_count;

option_setter option_set_duration;
