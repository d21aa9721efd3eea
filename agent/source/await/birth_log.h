/* Reading preload/wire/births.h from outside. */
#pragma once

#include "agent/observe/process.h"

/* Zeroed, it has not been found yet. Holds for one program. */
struct birth_log {
    uint64_t address; /* 0 while the process has no library of this version */
    uint64_t next;    /* the number of the entry to read */
    bool was_stuck;
};

/* Gives the block of each new entry, or BIRTHS_LATE_VM, and whether that was freed rather than
 * made. */
void birth_log_read(struct birth_log *log, struct process *process,
                    void (*take)(uint64_t block, unsigned flags, void *context), void *context);
