/* The library's place in LD_PRELOAD, and whether a program that the host starts is to keep it.
 * Async-signal-safe after preloading_start, and safe in a child of vfork. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* In a preloaded process. Makes our entry an absolute path, which holds in any folder. */
void preloading_start(void);

/* Once it has joined. */
void preloading_remember_session(void);

/* For a host that has confined itself: no new program gets the library, and none is examined. */
extern _Atomic bool preloading_is_forbidden;

struct new_program {
    int folder;       /* as for execveat */
    const char *path; /* or a name, if `is_searched` */
    bool is_searched;
};

enum preloading_change {
    PRELOADING_KEEP,
    PRELOADING_REMOVE,
    PRELOADING_RESTORE,
    PRELOADING_OWN,     /* in place of the sibling: the library for the other C library */
    PRELOADING_SIBLING, /* the reverse */
};

/* What to do with that environment. Warns of a program that will go unsampled. */
enum preloading_change preloading_decide(const struct new_program *program, char *const *variables);

/* How many pointers' worth of room the changed environment needs. */
size_t preloading_room(enum preloading_change change, char *const *variables);
void preloading_apply(enum preloading_change change, char *const *variables, char **changed);

/* For calls that hand the host's own environment to the shell: makes that suit the shell. */
void preloading_suit_shell(void);
