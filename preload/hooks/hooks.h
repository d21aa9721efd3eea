/* Interposed functions. A hook behaves exactly as the function that it stands for. */
#pragma once

#include "preload/loader/loaded.h"

#define HOOK __attribute__((visibility("default")))
#define HOOK_ALIAS(name, function) HOOK __typeof__(function)(name) __attribute__((alias(#function)))

/* Learns the runtimes among new modules, and puts hooks into their import slots. */
loaded_visitor hooks_bind;

/* Its parts. Each does nothing in a profile that has no use for it. */
loaded_visitor hooks_bind_lua, hooks_bind_new_vms, hooks_bind_malloc, hooks_bind_waits,
    hooks_bind_jit, hooks_bind_injected;

/* For the hook of dlsym: the function that is to answer in its place, or NULL. */
void *hooks_malloc_look_up(void *handle, const char *name);

/* For the hook of `syscall`. `call` is SYS_execve, with AT_FDCWD and no flags, or SYS_execveat. */
int exec_by_call(long call, int folder, const char *path, char *const arguments[],
                 char *const variables[], int flags);
