/* The lines that stand above a table or a graph. */
#pragma once

#include "collapse/model/profile.h"

struct heading {
    char **lines;
    size_t count, capacity;
};

/* Takes the line, which may be NULL for none. */
void heading_add(struct heading *heading, char *line);

/* Says what the profile holds, with the prefix before each line. */
void heading_describe(struct heading *heading, const char *prefix, const struct profile *profile);

/* Says what the profile's sampling error rests on, if there is anything to say. */
void heading_caveat(struct heading *heading, const struct profile *profile);

/* The same for both sides of a comparison. */
void heading_caveats(struct heading *heading, const struct profile *old, const struct profile *new);

void heading_free(struct heading *heading);
