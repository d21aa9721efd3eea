/* One call of an allocator that needs attention: it is to be sampled, or it may free a block that
 * was. A reallocation is a release and an allocation.
 *
 * The stack is walked before the call, since that may move the very stack of the VM. The sample is
 * sent after it, since it may fail. */
#pragma once

#include "preload/memory/blocks.h"

#include <stddef.h>

struct allocation {
    uint64_t wrapper, data; /* of a VM's allocator; 0 for malloc */
    void *old;              /* the block that is given back, or NULL */
    size_t type;            /* of a new object, if the VM tells it */
    size_t size;
    bool is_untracked; /* its release would not be seen */

    /* Private. */
    uint32_t interval;
    struct block released, sampled; /* a serial of 0 is none */
};

/* `has_run_out` is what gaps_run_out has said of its size. Both keep errno. */
void allocation_begin(struct allocation *allocation, bool has_run_out);
void allocation_end(struct allocation *allocation, void *result);

/* For a block that is about to be freed, or that is handed out again though it was not seen to be.
 */
void allocation_release(void *address, uint64_t data);

/* Makes ready for the profile whose settings the process has. False if there is no memory. */
bool allocation_start(void);

void allocation_after_fork(void);

/* Tells the agent that what is in use now is what the program has ended with. */
void allocation_exit(void);

/* Whether a profile that wraps allocators is going on. */
bool allocation_is_on(void);
