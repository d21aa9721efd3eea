/* The values that have a name in the program: the variables and subs of packages, and the lexicals
 * of files. */
#pragma once

#include "agent/heap/perl/values.h"

/* Also marks the pads and the stashes. */
void perl_roots_add(struct perl_heap *heap);
