/* The sinks from which a command chooses. */
#pragma once

#include "agent/session/session.h"

/* Fills in live memory and heap sizes, and so comes before any sink that shows a profile. */
sink_adder memory_sink_add;

/* What that adds in its place where nobody has asked for heap sizes. */
sink_adder glimpse_sink_add;

/* --stall: puts the stalls into the profile, and so comes next. */
sink_adder stall_sink_add;

/* The line that shows an attached recording's time and samples on a terminal. It comes before
 * those that print, and so is gone from the screen before another sink prints. */
sink_adder progress_sink_add;

/* -o FILE, unless there is only --push. Fails if the file cannot be written. */
sink_adder file_sink_add;

/* --push. Checks the URL and the labels and loads libcurl, but makes no connection. */
sink_adder push_sink_add;

/* --distr: the lengths of blocks. */
sink_adder histogram_sink_add;

/* The closing summary, on stderr. After the sinks whose remarks it is to show. */
sink_adder summary_sink_add;

/* `luasamp top`: on the screen if stdout is a terminal, else a plain table for each period. */
sink_adder top_sink_add;

/* `luasamp latency`. Fails if the report cannot be written. */
sink_adder latency_sink_add;

/* `luasamp jit`. Fails if the report cannot be written, or the process has no LuaJIT. */
sink_adder jit_sink_add;

/* Takes a sidecar's warnings off its stderr, which must still be the host's. */
sink_adder log_sink_add;
