/* The layout table of a perl that none covers: from the user's cache, or by compiling probe.h
 * against that perl's headers. */
#pragma once

#include "agent/observe/file_facts.h"
#include "collapse/base/error.h"
#include "preload/walk/perl/layout.h"

/* `layout` comes in saying which perl it is. Reads and writes files and runs the compiler, so the
 * caller is a child process that has only the target's rights. */
bool perl_measure(const struct module_file *file, uint64_t fingerprint, struct perl_layout *layout,
                  struct error *error);
