/* Writing records to the agent. Any thread, at any time; each returns false if it had to drop. */
#pragma once

#include "preload/walk/module.h"
#include "preload/wire/region.h"

/* Fills in the record's program. Its size and type are the caller's. */
bool emit_record(struct record *record);

/* Counts a sample or a call that the agent will not get. */
void emit_lost(void);

/* Counts a record that would have told of freed memory. */
void emit_lost_release(void);

/* Whether half of the rings are full. */
bool emit_is_crowded(struct region *region);

/* Opens the program, unless that is done. */
bool emit_program(void);

/* `path` is the address of the loader's name for it. Once a program, unless `again`. */
bool emit_module(struct memory *memory, const struct module *module, uint64_t path, bool again);

/* Once a program for each text. */
void emit_warning(const char *text);
