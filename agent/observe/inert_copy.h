/* A copy of a loaded ELF file that the loader can load but that never starts its program. */
#pragma once

#include "agent/observe/process.h"

/* Opens the very file that the module was loaded from, if it can still be reached; else -1. */
int inert_copy_open_original(const struct process *process, const struct loaded_module *loaded);

struct inert_copy {
    bool is_for_musl; /* given; the rest is found */
    bool is_from_memory, is_musl_program;
};

/* A memory file with the module's fingerprint, whose entry point exits; or if `is_musl_program`,
 * leads to libluasamp-musl.so. Made from the process's memory if the original is gone. -1 for a
 * static or setuid program. */
int inert_copy_make(const struct process *process, const struct loaded_module *loaded,
                    struct inert_copy *traits, struct error *error);
