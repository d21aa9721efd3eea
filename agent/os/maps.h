/* A process's address space, as /proc/PID/maps lists it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct mapping {
    uint64_t start, end, offset;
    uint64_t inode; /* 0 unless a file is mapped */
    bool readable, writable, executable, shared;
    bool deleted;     /* the file has been removed or replaced */
    const char *path; /* without " (deleted)"; a name such as "[heap]"; or "" */
};

struct maps {
    struct mapping *items; /* in order of address */
    size_t count;
    char *text; /* private: holds the paths */
};

/* False, with errno set and `maps` empty, if the process is gone or not ours to read. */
bool maps_read(pid_t pid, struct maps *maps);
void maps_free(struct maps *maps);

/* The mapping that holds an address, or NULL. */
const struct mapping *maps_find(const struct maps *maps, uint64_t address);
