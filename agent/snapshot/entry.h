/* One process's part of a dump. */
#pragma once

#include "agent/snapshot/dump.h"

/* All that follows "Process PID". Without the threads' ids it is equal for equal processes. */
void entry_text(const struct dump_entry *entry, bool shows_ids, FILE *out);

/* The members of its object, without the braces. */
void entry_json(const struct dump_entry *entry, FILE *out);
