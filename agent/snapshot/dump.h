/* Snapshots of a process and its descendants, as text or as JSON. Frames are listed leaf first,
 * with their current lines. */
#pragma once

#include "agent/snapshot/snapshot.h"

#include <stdio.h>

struct dump_entry {
    pid_t pid, parent;             /* the first process has no parent */
    const struct process *process; /* NULL if it cannot be read */
    const char *problem;           /* why not */
    struct snapshot snapshot;
};

struct dump;

struct dump *dump_new(bool as_json);
void dump_free(struct dump *dump);

/* Names the entry's frames now, so that its process may be closed. */
void dump_add(struct dump *dump, const struct dump_entry *entry);

/* In text, descendants that differ only in their ids are shown once. */
void dump_write(const struct dump *dump, FILE *out);
