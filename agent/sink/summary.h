/* The closing summary of a recording. */
#pragma once

#include "agent/session/session.h"

#include <stdio.h>

void summary_print(struct session *session, FILE *out);
