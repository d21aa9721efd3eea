/* Choosing the coroutines that one poll looks at, so that each stands for a known number. */
#pragma once

#include "agent/source/await/roster.h"

struct choice {
    struct roster_entry *entry;
    double weight; /* how many it stands for */
};

/* Fills in at most `most`, which is 12 or more, and returns how many. Over many polls each entry's
 * weights add up to the number of polls. */
uint32_t choice_from_roster(const struct roster *roster, uint32_t most, struct choice *chosen);

/* Gives at most `most` of them all the weight, and the others 0. */
void choice_thin(struct choice *chosen, uint32_t count, uint32_t most);
