/* Which of our libraries a program that is about to be run could load. An unsuited loader refuses
 * to start it, or prints an error. All async-signal-safe, and no cancellation points. */
#pragma once

#include "preload/libc/kind.h"

enum {
    EXECUTABLE_PATH_SIZE = 1024 /* less than PATH_MAX, since exec is called on small stacks */
};

enum executable_kind {
    /* These three are an enum libc_kind too. */
    EXECUTABLE_GLIBC = LIBC_GLIBC,
    EXECUTABLE_MUSL = LIBC_MUSL,
    EXECUTABLE_OTHER_LIBC = LIBC_UNSUITED,

    EXECUTABLE_STATIC, /* ignores LD_PRELOAD, and hands it on */
    EXECUTABLE_MISSING,
    EXECUTABLE_UNREADABLE,
    EXECUTABLE_OTHER_MACHINE,
};

static inline bool executable_loads(enum executable_kind kind)
{
    return kind == EXECUTABLE_GLIBC || kind == EXECUTABLE_MUSL;
}

/* Remembers which file this process's loader is. Before the root or the mounts can change. */
void executable_note_loader(void);

/* Finds a name as execvp would, given PATH or NULL. `found` is empty if there is no such program.
 */
void executable_find(const char *name, const char *folders, char found[EXECUTABLE_PATH_SIZE]);

/* A script is judged by its interpreter. `folder` and `path` are as for execveat. */
enum executable_kind executable_judge(int folder, const char *path);
