/* Work that may hang or crash, or runs a target's code, is done in a throwaway child, which answers
 * through a pipe. The child has a session of its own, and only the descriptors given here. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define CHILD_REPLY 3 /* the child's end of the pipe; it stays open across exec */

enum {
    CHILD_MAX_FILES = 3,
    CHILD_NOT_STARTED = 112, /* its status if it could not be set up, or `work` has returned */
};

struct child {
    void (*work)(void *context);                    /* in the child; ends it, or calls exec */
    void (*take)(const void *reply, void *context); /* is given each whole reply; untrusted */
    void *context;
    size_t reply_size;
    uint64_t patience_ns;
    int messages;               /* its standard error, or -1. The rest lead to /dev/null */
    int files[CHILD_MAX_FILES]; /* its descriptors after CHILD_REPLY */
    int file_count;
};

enum child_outcome {
    CHILD_ENDED,
    CHILD_LATE,
    CHILD_FAILED, /* there was none; errno says why */
};

/* Takes replies until the pipe ends or patience does, and then kills the child's process group.
 * `status` is as from waitpid. */
enum child_outcome child_run(const struct child *child, int *status);
