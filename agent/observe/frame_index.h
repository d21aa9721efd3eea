/* The search table of unwind entries, for a program that was linked without one. */
#pragma once

#include "agent/observe/process.h"

/* If the module has no .eh_frame_hdr, builds one from its file, lays it over an address that no
 * process uses, and points the module there. */
void frame_index_supply(const struct process *process, struct loaded_module *loaded);
