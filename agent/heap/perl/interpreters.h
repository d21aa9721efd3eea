/* Finding the Perl interpreters of an image. */
#pragma once

#include "agent/heap/perl/values.h"

/* Fills in heap->interpreters. False, with the cause and the remedy, if none has run a program. */
bool perl_interpreters_find(struct perl_heap *heap, struct error *error);
