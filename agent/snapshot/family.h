/* The processes that a dump covers: one, and those of its descendants that a recording would
 * follow. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

enum {
    FAMILY_MOST_MEMBERS = 4096
};

struct family {
    struct family_member {
        pid_t pid, parent;
    } * members; /* each after its parent; the caller frees them */
    size_t count, capacity;
};

/* The descendants that run their parent's program, or all of them. One whose program cannot be told
 * is among them, so that it is not passed over in silence. */
struct family family_of(pid_t pid, bool wants_all);
