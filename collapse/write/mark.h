/* Proof that luasamp wrote a file for one output, whatever the file's format.
 *
 * The last 26 bits of its time of modification are a hash of its owner, name, inode, size and the
 * rest of that time. So the mark needs no list that a crash could leave out of date, and any edit,
 * copy, renaming or `touch` takes it off. An owner is any text that stands for the output. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/* After the last write to a file that has, or will have, this path. Its time goes back by at most
 * 0.14 s. False if the file system does not keep the mark. */
bool mark_put(int descriptor, const char *owner, const char *path);

bool mark_is_on(const struct stat *file, const char *owner, const char *path);

/* The name of a file that is being written, which is a proof in itself. `owner` may be NULL. The
 * caller frees it. */
char *mark_temporary_name(const char *owner);

bool mark_is_temporary(const char *name, const char *owner);

/* In nanoseconds since the epoch. */
uint64_t mark_time(const struct stat *file);
