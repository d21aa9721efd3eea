/* How much more memory a process may use before the kernel has to kill something. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct room {
    uint64_t bytes;    /* UINT64_MAX if nothing is known to limit it */
    const char *limit; /* what does: "the machine" */
};

/* The least of what the machine, our cgroups and our own limits leave. */
struct room room_of_luasamp(void);

/* What the cgroups of a process leave: bytes, and new tasks. `root` is put before /proc and /sys.
 */
uint64_t room_in_cgroups(const char *root, pid_t pid);
uint64_t room_for_tasks(const char *root, pid_t pid);

/* The private memory that a process has written to, in RAM or in swap. */
uint64_t room_used_by(pid_t pid);

/* Whether the kernel sets aside memory for each fork, which the process could then not allocate. */
bool room_is_reserved_strictly(void);
