/* The calls that a compiler inlined, from a file's DWARF. */
#pragma once

#include "agent/os/file_view.h"

#include <stddef.h>
#include <stdint.h>

struct inlines;

/* Keeps a copy of the descriptor. NULL if the file has no DWARF, or more than is worth unpacking.
 * The files that the DWARF refers to are opened for `owner`, when they are first needed. */
struct inlines *inlines_open(const struct file_view *view, int fd);
void inlines_close(struct inlines *inlines);

/* The functions inlined at an address, outermost first; returns how many. The names hold until
 * inlines_close. */
size_t inlines_at(struct inlines *inlines, uint64_t address, const char **names, size_t capacity);
