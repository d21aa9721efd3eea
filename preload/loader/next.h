/* The next definitions of the functions that we interpose, as a rule the C library's. The library
 * calls these, since the plain names lead back to its hooks; only those of prctl and syscall let it
 * through. */
#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <threads.h>
#include <unistd.h>
#include <wordexp.h>

#define NEXT_FUNCTIONS(X)                                                                          \
    X(dlsym)                                                                                       \
    X(dlopen)                                                                                      \
    X(sigaction)                                                                                   \
    X(signal)                                                                                      \
    X(sysv_signal)                                                                                 \
    X(sigprocmask)                                                                                 \
    X(pthread_sigmask)                                                                             \
    X(sigaltstack)                                                                                 \
    X(pthread_create)                                                                              \
    X(thrd_create)                                                                                 \
    X(pthread_setname_np)                                                                          \
    X(prctl)                                                                                       \
    X(syscall)                                                                                     \
    X(vfork)                                                                                       \
    X(fork)                                                                                        \
    X(execve)                                                                                      \
    X(execvpe)                                                                                     \
    X(fexecve)                                                                                     \
    X(posix_spawn)                                                                                 \
    X(posix_spawnp)                                                                                \
    X(system)                                                                                      \
    X(popen)                                                                                       \
    X(wordexp)                                                                                     \
    X(_exit)

enum next_function {
#define X(name) NEXT_##name,
    NEXT_FUNCTIONS(X)
#undef X
    NEXT_COUNT
};

/* Works before the library's constructor has run. Async-signal-safe after next_resolve_all. */
void *next_address(enum next_function function);
void next_resolve_all(void);

/* NULL until one of those has found it. */
void *next_if_resolved(enum next_function function);

#define NEXT(name) ((__typeof__(&(name)))next_address(NEXT_##name))

/* What a name stands for among the program's own modules, or NULL. Leaves no dlerror behind. */
void *next_global(const char *name);
