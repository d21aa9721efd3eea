/* A snapshot as text or as JSON. Frames are listed leaf first, with their current lines. */
#pragma once

#include "agent/snapshot/snapshot.h"

#include <stdio.h>

void dump_text(const struct snapshot *snapshot, const struct process *process, FILE *out);
void dump_json(const struct snapshot *snapshot, const struct process *process, FILE *out);
