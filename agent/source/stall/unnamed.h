/* The CPU samples of each thread's latest entry, in a map by thread. Nearly all are dropped without
 * being named. */
#pragma once

#include "agent/session/id_map.h"
#include "agent/source/stall/suspect.h"

void unnamed_init(struct id_map *threads);

/* The serial of the entry whose samples unnamed_add would drop for this one; or 0. */
uint32_t unnamed_would_drop(const struct id_map *threads, const struct sample *sample);

void unnamed_add(struct id_map *threads, const struct sample *sample);

/* Moves to the suspect those that are its own. */
void unnamed_give(struct id_map *threads, struct suspect *suspect, struct program *program,
                  const struct settings *settings);

/* Whether the latest samples of its thread were its own. */
bool unnamed_is_in(const struct id_map *threads, const struct suspect *suspect);

/* Forgets the threads that have had no sample since the last call. */
void unnamed_sweep(struct id_map *threads);
