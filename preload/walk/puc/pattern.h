/* The pattern of a running string.find, match, gsub, or iterator of gmatch. */
#pragma once

#include "preload/walk/puc/calls.h"

/* For the innermost call of a sample, if that is of a C function. Its frame will go at `at`. */
void puc_add_pattern(const struct puc *vm, const struct runtime *runtime,
                     const struct puc_cursor *cursor, uint32_t at);
