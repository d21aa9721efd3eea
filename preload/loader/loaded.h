/* Keeping up with the modules that the host loads.
 *
 * The loader's list is read without its lock, since a lock of ours held across another thread's
 * fork would stay held in the child. A module is pinned with dlopen before anything is done to it.
 */
#pragma once

#include "preload/walk/module.h"

struct loaded_module {
    struct module module;
    uint64_t path;    /* the address of the loader's name for it */
    bool is_original; /* there since the program started, so never unloaded */
};

/* Is given the modules that are new. One thread at a time is in such a function. */
typedef void loaded_visitor(struct memory *memory, const struct loaded_module *modules,
                            uint32_t count);

/* Visits every module. */
void loaded_start(loaded_visitor *visit);

/* Visits those that are new since the last call. Where the loader may be called: on entry to
 * dlopen or dlsym. Returns false, at once, if another thread is at it or this one is inside the
 * loader. */
bool loaded_catch_up(void);

void loaded_after_fork(void);

/* Keeps the module loaded and waits until it is whole. NULL if it has gone; else a handle for
 * dlclose. */
void *loaded_pin(struct memory *memory, const struct loaded_module *loaded);
