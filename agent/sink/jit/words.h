/* Findings in words, for people. */
#pragma once

#include "agent/sink/jit/findings.h"

#include <stdio.h>

/* Completes "The trace ...". `builtin` is the function that was being called, or NULL. */
void words_print_reason(enum jit_reason reason, enum jit_construct construct, const char *builtin,
                        FILE *out);

/* Such as "loop at app.lua:3". */
void words_print_start(const struct found_start *start, FILE *out);

/* A whole line: how it is known, where it is, and the reason. */
void words_print_cause(const struct found_cause *cause, FILE *out);
