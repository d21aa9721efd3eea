/* The closing summary of a recording. */
#pragma once

#include "agent/session/session.h"

#include <stdio.h>

void summary_print(struct session *session, FILE *out);

/* Its parts. The first ends the line that gives the amount, and adds one on lost samples. */
void summary_print_health(const struct session *session, const struct totals *totals, FILE *out);
void summary_print_functions(const struct session *session, const struct profile *whole, FILE *out);
void summary_print_memory(const struct session *session, FILE *out);
void summary_print_stalls(const struct session *session, FILE *out);
