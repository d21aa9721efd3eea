/* The part of host_libc.h in which C libraries differ. host_libc.c chooses. */
#pragma once

#include "agent/libc/host_libc.h"

bool glibc_take_module(struct host_libc *libc, struct memory *memory, const struct module *module);
bool glibc_complete(struct host_libc *libc, struct memory *memory);
bool glibc_loader_is_locked(const struct host_libc *libc, struct memory *memory);
bool glibc_is_idle_futex(int operation);

bool musl_complete(struct host_libc *libc, struct memory *memory);
bool musl_loader_is_locked(const struct host_libc *libc, struct memory *memory);

/* These two differ with the CPU. The first fills in `path`, `clone` and `cancellable_wait`. */
bool musl_find_code(struct host_libc *libc, struct memory *memory);
void musl_place_result(struct return_path *path, uint64_t word);

/* Where these bytes first are in the module's code, or 0. */
uint64_t host_libc_find_code(struct memory *memory, const struct module *module, const void *wanted,
                             size_t size);
