/* Keeping up with the modules that the host loads: calibrating runtimes and binding hooks.
 *
 * The loader's list is read without its lock, since a lock of ours held across another thread's
 * fork would stay held in the child. A module is pinned with dlopen before anything is done to it.
 */
#pragma once

#include "preload/calibrate/calibrator.h"

struct loaded_module {
    struct module module;
    uint64_t path;    /* the address of the loader's name for it */
    bool is_original; /* there since the program started, so never unloaded */
};

/* Looks at every module. */
void loaded_start(void);

/* Looks at those that are new since the last call. Where the loader may be called: on entry to
 * dlopen or dlsym. Returns false, at once, if another thread is at it or this one is inside the
 * loader. */
bool loaded_catch_up(void);

/* Writes the facts of each runtime to a descriptor, with no profile running. */
void loaded_report(int fd);

void loaded_after_fork(void);

/* Keeps the module loaded and waits until it is whole. NULL if it has gone. */
void *loaded_pin(struct memory *memory, const struct loaded_module *loaded);
void loaded_unpin(void *pin);

/* Provided by preload/hooks. Called with the modules that are new. */
void hooks_bind(struct memory *memory, const struct loaded_module *modules, uint32_t count);
