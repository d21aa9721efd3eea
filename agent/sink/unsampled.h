/* The summary's account of time that has no samples. */
#pragma once

#include "agent/session/session.h"

#include <stdio.h>

/* The first line of a summary without samples. */
void unsampled_print_why_empty(struct session *session, FILE *out);

/* A line for each cause of [not sampled]. */
void unsampled_print_causes(struct session *session, FILE *out);
