/* The lines of statements that perl does not make current.
 *
 * The condition of an `elsif`, and a block of one simple statement, each begin with a statement op
 * that is optimised away. It stays in the tree of ops, though, and has its line. And a loop tests
 * its condition again while the last statement of its body is still current. */
#pragma once

#include "preload/walk/perl/view.h"

/* Ops lead to their parents from this version on. */
#define PERL_FIRST_WITH_PARENTS 26

/* The line of an op, given that of the current statement. With `is_next`, the op has not begun: it
 * is the one that a call will return to. */
uint32_t perl_true_line(const struct perl_view *view, uint64_t op, bool is_next, uint32_t line);
