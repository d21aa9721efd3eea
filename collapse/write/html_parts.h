/* The parts of the page's data, which is JSON. web/data.js describes each. */
#pragma once

#include "collapse/model/stalls.h"
#include "collapse/write/graph.h"

#include <stdio.h>

/* The members of a Measure: names, stacks and their times. It uses up the graph's notes. */
void html_put_measure(struct graph *graph, FILE *out);

/* Labels as an array of pairs. */
void html_put_labels(struct labels labels, FILE *out);

/* The stacks of the stalls in microseconds, each under a frame for its state. The label
 * HTML_STALL_LABEL has the stall's place among them, from 1. */
#define HTML_STALL_LABEL "#stall"
struct profile *html_profile_of_stalls(const struct stalls *stalls);

/* Members of the Recording, each followed by a comma. Lists of profiles end with a NULL. */
void html_put_stalls(const struct stalls *stalls, FILE *out);
void html_put_heaps(const struct profile *profile, FILE *out);
void html_put_zone(uint64_t time_ns, FILE *out);
void html_put_sources(const struct profile *const *profiles, const char *root, FILE *out);
