/* The values that no name leads to. Reference counts tell the two cases apart: one that has more
 * references than the other values account for is held by something that is not read, such as an op
 * tree, perl's stacks or an XS module. What even those do not lead to is kept by a cycle alone. */
#pragma once

#include "agent/heap/perl/values.h"

void perl_unnamed_add(struct perl_heap *heap);
