/* A profile's weights as the sample types of pprof, and several modes side by side in those. */
#pragma once

#include "collapse/model/profile.h"

enum {
    COLUMNS_OF_WEIGHTS = 2
};

/* The columns that stand for the weights, and what a weight is multiplied by for each. With
 * `is_push_api` they have the names of profile_mode.push_api. */
void columns_of_weights(const struct profile *profile, bool is_push_api,
                        struct profile_columns *columns, uint64_t factors[COLUMNS_OF_WEIGHTS]);

/* Those of a mode that counts bytes: objects, and then the weight. They are kept. */
void columns_of_memory(const struct profile_mode *mode, uint64_t interval,
                       struct profile_columns *columns);

/* One profile with the columns of all these, up to a NULL, and the header of the first. */
struct profile *columns_join(const struct profile *const *profiles);

/* The mode that a column belongs to, or NULL. */
const struct profile_mode *columns_mode(const struct profile_columns *columns, size_t column);

/* The column whose events stand for this one: the first that measures its mode, as bytes do for
 * their objects. Columns of no mode have the first of those. */
size_t columns_lead(const struct profile_columns *columns, size_t column);

/* Whether the column's events are those of the profile's weights. */
bool columns_is_of_weights(const struct profile_header *header, size_t column);

/* The mode that a column measures, or whose objects it counts; or NULL. */
const struct profile_mode *columns_owner(const struct profile_columns *columns, size_t column);

bool columns_have_mode(const struct profile_columns *columns, const struct profile_mode *mode);

/* Whether the file that was read has more than its weights to show. */
bool columns_offer_choice(const struct profile_header *header);
