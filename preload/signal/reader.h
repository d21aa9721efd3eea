/* The library's `struct memory`: reads of this process, and a cache of its modules.
 *
 * A read is a plain copy under a guard: a fault inside the copy makes it return false. Whenever the
 * guard is not safely ours, a system call does the copying. One thread uses a reader at a time. */
#pragma once

#include "preload/walk/module.h"

#include <signal.h>
#include <ucontext.h>

enum {
    READER_MODULES = 32,
    CACHE_LINE = 64,
};

struct cached_module {
    struct module module;
    uint64_t round;                  /* the last in which it was seen to be still loaded */
    uint64_t build_id_at, build_id;  /* its first word; 0 without one */
    uint64_t path;                   /* the address of the loader's name for it */
    uint64_t announced_to;           /* a program */
    uint64_t facts_changes_plus_one; /* when its facts were last looked for */
    bool is_permanent;
};

struct memory {
    bool guarded;
    uint32_t module_count;
    uint64_t round;
    struct cached_module modules[READER_MODULES];
};

/* Starts a round of reads. `guarded` says that a fault on this thread reaches reader_recover. */
static inline void reader_begin(struct memory *memory, bool guarded)
{
    memory->guarded = guarded;
    memory->round++;
}

/* For the handler of SIGSEGV and SIGBUS. If the fault is a read's, makes that read fail. */
bool reader_recover(const siginfo_t *info, ucontext_t *context);

struct loader_entry {
    uint64_t start, path; /* the addresses of a module's ELF header and name */
    uint64_t link_map, next;
    unsigned count; /* of entries so far */
};

/* Steps through the loader's list, from an entry that is all zero. Takes no lock, so a module may
 * be half loaded or gone. */
bool modules_next(struct memory *memory, struct loader_entry *entry);
