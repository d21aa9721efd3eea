/* The report of `luasamp jit`. */
#pragma once

#include "agent/session/session.h"
#include "agent/sink/jit/findings.h"

void jit_report_print(const struct findings *findings, const struct session *session, FILE *out);
