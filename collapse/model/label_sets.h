/* Sets of labels, each held once: cleaned, in order of their keys, and without empty values. */
#pragma once

#include "collapse/model/labels.h"

#include <stdint.h>

struct label_sets;

struct label_sets *label_sets_new(void);
void label_sets_free(struct label_sets *sets);

/* The set's number; equal sets share one. A set that was given before costs one look-up. */
uint32_t label_sets_intern(struct label_sets *sets, struct labels labels);

/* Valid until the sets are freed. Equal texts have one address. */
struct labels label_sets_at(const struct label_sets *sets, uint32_t number);
