/* Listing every value of the interpreters, with its size.
 *
 * A size is the head, the body, and the blocks that the value has from malloc, rounded as glibc
 * rounds them. A key or a copy-on-write string that several values share is divided among them. */
#pragma once

#include "agent/heap/perl/values.h"

/* False if the values claim more than the image can hold. After true, following all their links
 * takes time in proportion to the image. */
bool perl_census(struct perl_heap *heap, struct error *error);
