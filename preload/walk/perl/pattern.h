/* The pattern of the op that is running. Every op that matches has a compiled pattern of its own,
 * which the op before it replaces if the pattern is interpolated or a qr// object. */
#pragma once

#include "preload/walk/perl/view.h"

/* For an op of a kind from PERL_OP_MATCH on, whose own function has the native frame `at`. */
void perl_add_pattern(const struct perl_view *view, uint64_t op, enum perl_op kind, uint32_t at);
