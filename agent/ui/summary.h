/* The closing summary of a recording. */
#pragma once

#include "agent/run/session.h"

#include <stdio.h>

void summary_print(struct session *session, FILE *out);
