/* Whether a program that is about to be run could load libluasamp.so. Another C library's loader
 * refuses to start it, or prints an error. All async-signal-safe, and no cancellation points. */
#pragma once

#include <stdbool.h>

enum {
    PROGRAM_PATH_SIZE = 1024 /* less than PATH_MAX, since exec is called on small stacks */
};

enum program_kind {
    PROGRAM_LOADS,
    PROGRAM_STATIC, /* ignores LD_PRELOAD, and hands it on */
    PROGRAM_MISSING,
    PROGRAM_UNREADABLE,
    PROGRAM_OTHER_MACHINE,
    PROGRAM_OTHER_LIBC, /* musl, or a glibc that is older than ours */
};

/* Remembers which file this process's loader is. Before the root or the mounts can change. */
void program_note_loader(void);

/* Finds a name as execvp would, given PATH or NULL. `found` is empty if there is no such program.
 */
void program_find(const char *name, const char *folders, char found[PROGRAM_PATH_SIZE]);

/* A script is judged by its interpreter. `folder` and `path` are as for execveat. */
enum program_kind program_judge(int folder, const char *path);
