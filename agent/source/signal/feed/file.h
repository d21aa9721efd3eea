/* Reading and writing the region of another luasamp's recording: through that one's own file where
 * we may open it, since that outlasts the processes, and otherwise through a process's memory. */
#pragma once

#include "agent/inject/port.h"

struct feed_file {
    int fd;        /* -1 while it is closed */
    uint64_t base; /* where the region begins in it */
    uint64_t identity;
};

/* False, with errno set, unless the process still has the feed of `recording`. */
bool feed_file_open(struct feed_file *file, pid_t pid, const struct port_recording *recording);
void feed_file_close(struct feed_file *file);

/* Each takes an offset in struct region. */
bool feed_file_read(const struct feed_file *file, uint64_t offset, void *out, size_t size);
bool feed_file_write(const struct feed_file *file, uint64_t offset, const void *bytes, size_t size);

/* The region's first REGION_HEAD_SIZE bytes. False if it has gone, or another has taken its place.
 */
bool feed_file_read_head(const struct feed_file *file, struct region *head);
