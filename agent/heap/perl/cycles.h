/* The cycles that perl will never free. */
#pragma once

#include "agent/heap/perl/values.h"

/* For when all that is unreached is known to be held only by what is unreached too. Makes a root of
 * each cycle that no other one holds, named by the way round it. */
void perl_cycles_add(struct perl_heap *heap);
