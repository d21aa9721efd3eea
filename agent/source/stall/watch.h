/* --stall: finding the entries that last too long, and what they did.
 *
 * The library shows each thread's open entry in a slot (see preload/wire/entry.h). One that is
 * found old there becomes a suspect, and is looked at from outside until it ends. */
#pragma once

#include "agent/session/session.h"
#include "agent/source/stall/programs.h"
#include "preload/wire/region.h"

struct stall_watch;

/* Adds a source to the session, for its polls. */
struct stall_watch *stall_watch_new(struct session *session, struct region *region,
                                    struct programs programs);

/* Each CPU sample, and each record, from the reader, with our number for its thread. */
void stall_watch_see(struct stall_watch *watch, struct program *program,
                     const struct sample *sample);
void stall_watch_take(struct stall_watch *watch, struct program *program,
                      const struct stall_record *record);

/* Gives the session the stalls that go on. */
void stall_watch_flush(struct stall_watch *watch);

/* Forgets what has ended. About once a second, just after the rings were emptied. */
void stall_watch_sweep(struct stall_watch *watch);

/* Gives the session the last word on every stall. */
void stall_watch_free(struct stall_watch *watch);
