/* The ELF files loaded in another process. */
#pragma once

#include "agent/os/maps.h"
#include "preload/walk/module.h"

#include <elf.h>

struct loaded_module {
    struct module module;
    char *path;   /* as the process sees it, or "[vdso]" */
    bool deleted; /* that path now holds another file, or none */

    Elf64_Phdr *segments;
    unsigned segment_count;

    /* Private. */
    uint64_t constant_end; /* nothing before this is writable */
    uint64_t checked;      /* the walk in which it was last seen to be still loaded */
    bool is_announced;
    struct loaded_module *next_retired;
};

struct modules {
    struct maps maps;
    struct loaded_module **items; /* in order of address */
    size_t count;

    /* Private: unloaded ones, which a walk in progress may still point to. */
    struct loaded_module *retired;
};

/* Reads the maps again, through the thread `id`, and declares the modules' read-only parts constant
 * in `memory`. Returns true if the modules have changed. A zeroed struct has none. */
bool modules_update(struct modules *modules, pid_t id, struct memory *memory);

/* Frees the modules that updates have dropped. */
void modules_sweep(struct modules *modules);
void modules_free(struct modules *modules);

/* The module that holds an address, or NULL. */
struct loaded_module *modules_find(const struct modules *modules, uint64_t address);

/* Whether the same file is still at the module's address. */
bool modules_still_loaded(struct memory *memory, const struct loaded_module *loaded);
