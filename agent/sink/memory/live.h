/* The sampled blocks that have not been freed, and the live profile that is made of them. */
#pragma once

#include "agent/session/session.h"
#include "agent/sink/memory/heaps.h"

struct live;

struct live *live_new(const struct session *session, struct heaps *heaps);
void live_free(struct live *live);

void live_add(struct live *live, struct program *program, const struct sample *sample);

/* After heaps_take, which has given `vm`. */
void live_release(struct live *live, struct program *program, const struct heap_vm *vm,
                  const struct heap_record *record);

/* Forgets what has been freed for good. Now and then, with the rings drained in between. */
void live_sweep(struct live *live);

/* Adds the blocks that are in use to an empty profile, and remarks on those left out. */
void live_fill(struct live *live, struct profile *profile);
