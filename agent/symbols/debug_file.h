/* Symbols and DWARF that were split off an ELF file, found by libdw. */
#pragma once

#include "agent/os/file_view.h"
#include "agent/symbols/symbol_table.h"

/* Opens the debug file that has the file's build id, or else the checksum of its .gnu_debuglink.
 * Where there is none, adds the symbols that are packed in its .gnu_debugdata, and returns -1. */
int debug_file_open(const struct file_view *view, int fd, Elf *elf, struct symbol_table *symbols);
