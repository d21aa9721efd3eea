/* Whether a program that is about to be run could load libluasamp.so. Another C library's loader
 * refuses to start it, or prints an error. All async-signal-safe, and no cancellation points. */
#pragma once

#include <stdbool.h>

enum {
    EXECUTABLE_PATH_SIZE = 1024 /* less than PATH_MAX, since exec is called on small stacks */
};

enum executable_kind {
    EXECUTABLE_LOADS,
    EXECUTABLE_STATIC, /* ignores LD_PRELOAD, and hands it on */
    EXECUTABLE_MISSING,
    EXECUTABLE_UNREADABLE,
    EXECUTABLE_OTHER_MACHINE,
    EXECUTABLE_OTHER_LIBC, /* musl, or a glibc that is older than ours */
};

/* Remembers which file this process's loader is. Before the root or the mounts can change. */
void executable_note_loader(void);

/* Finds a name as execvp would, given PATH or NULL. `found` is empty if there is no such program.
 */
void executable_find(const char *name, const char *folders, char found[EXECUTABLE_PATH_SIZE]);

/* A script is judged by its interpreter. `folder` and `path` are as for execveat. */
enum executable_kind executable_judge(int folder, const char *path);
