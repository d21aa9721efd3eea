/* Binding hooks by rewriting a module's import slots, which works where symbol interposition does
 * not: for a function that the executable defines, and in a process that is running already. */
#pragma once

#include "preload/loader/loaded.h"

struct import {
    const char *name;
    uint64_t target; /* what the slot holds */
    bool is_lazy;    /* not resolved yet: the target is a stub in the module itself */
};

/* Returns the hook that the slot should hold, or NULL to leave it. */
typedef void *import_chooser(const struct import *import, void *context);

/* Offers each function that the module imports and whose name starts with `prefix`. */
void imports_rewrite(struct memory *memory, const struct loaded_module *loaded, const char *prefix,
                     import_chooser *choose, void *context);

struct import_hook {
    const char *name; /* NULL after the last */
    void *hook;

    /* Filled in before any slot leads to the hook. */
    void *next;      /* the C library's function, which the hook is to call */
    bool is_default; /* the loader would fill a slot with that: the host does not interpose it */
};

/* Puts each hook into the slots that lead to the C library's function of its name. */
void imports_hook(struct memory *memory, const struct loaded_module *loaded,
                  struct import_hook *hooks);
