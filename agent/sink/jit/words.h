/* Why a trace has aborted, for people. Each text completes "The trace ...". */
#pragma once

#include "preload/wire/jit.h"

#include <stdio.h>

/* `builtin` is the function that was being called, or NULL. */
void words_print_reason(enum jit_reason reason, enum jit_construct construct, const char *builtin,
                        FILE *out);
