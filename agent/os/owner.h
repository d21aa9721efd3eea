/* Opening files that a profiled process names, as it sees them and with no more right than it has.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct owner {
    pid_t pid;
    uid_t uid;
    gid_t gid;
    const char *directory;
    int root; /* its root folder, or -1 where that is ours */
};

/* Fills in `root`, while the process lives. */
void owner_find_root(struct owner *owner);
void owner_release(struct owner *owner);

/* Opens a regular file for reading; -1 for anything else. */
int owner_open(const struct owner *owner, const char *path);

/* Whether the file, or a link or a folder on the way to it, is seen to have changed since a time
 * after the epoch. False proves nothing. */
bool owner_path_has_changed(const struct owner *owner, const char *path, uint64_t since_ns);
