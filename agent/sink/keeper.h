/* --keep: removes an output's oldest periods and logs, those of earlier runs too. It touches only
 * files that carry the output's mark (collapse/write/mark.h). Its memory is bounded. */
#pragma once

#include "agent/sink/destination.h"

struct keeper;

/* The destination must outlive it. */
struct keeper *keeper_new(const struct destination *destination, const struct options *options);
void keeper_free(struct keeper *keeper);

/* After each attempt to write the destination's file, which is never removed. `is_complete` says
 * that the next will have another name. False if a file could not be removed. */
bool keeper_apply(struct keeper *keeper, bool is_complete, struct error *error);
