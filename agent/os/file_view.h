/* Opening the files that a profiled process names, as it sees them and with only its rights. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct file_view {
    pid_t pid;
    uid_t uid;
    gid_t gid;
    const char *directory;
    int root; /* its root folder, or -1 where that is ours */
};

/* Fills in `root`, while the process lives. */
void file_view_find_root(struct file_view *view);
void file_view_release(struct file_view *view);

/* Opens a regular file for reading; -1 for anything else. */
int file_view_open(const struct file_view *view, const char *path);

/* Whether the file, or a link or a folder on the way to it, is seen to have changed since a time
 * after the epoch. False proves nothing. */
bool file_view_has_changed(const struct file_view *view, const char *path, uint64_t since_ns);
