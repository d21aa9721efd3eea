/* Writing records to the agent. Any thread, at any time; each returns false if it had to drop. */
#pragma once

#include "preload/walk/module.h"
#include "preload/wire/region.h"

/* Fills in the record's program. Its size and type are the caller's. Subscribers get a copy. */
bool emit_record(struct record *record);

/* The same for a sample, which is counted if it is lost. The sequel may be NULL. */
bool emit_sample(struct sample *sample, struct ring_sequel *sequel);

/* The same for a record that the recording itself has no use for. */
bool emit_to_subscribers(struct record *record);

/* Counts a sample or a call that the agent will not get. */
void emit_lost(void);

/* Counts a record that would have told of freed memory. */
void emit_lost_release(void);

/* Whether half of the rings are full. */
bool emit_is_crowded(struct region *region);

/* Makes room for a new audience. What was told to many earlier ones would crowd its names out. */
void emit_forget_names(void);

/* Opens the program, unless that is done. */
bool emit_program(void);

/* `path` is the address of the loader's name for it. Once an audience, unless `again`. */
bool emit_module(struct memory *memory, const struct module *module, uint64_t path, bool again);

/* Once an audience for each text. */
void emit_warning(const char *text);
