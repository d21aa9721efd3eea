/* The CPU time that the kernel has counted for another process. */
#pragma once

#include "preload/wire/record.h"

#include <stdbool.h>
#include <sys/types.h>

struct cpu_clocks {
    uint64_t used_ns;     /* by its threads, exactly */
    uint64_t ticked_ns;   /* the same, as the kernel's ticks found it */
    uint64_t children_ns; /* by the descendants that have been waited for, to 10 ms */
    uint64_t began_ns;    /* on CLOCK_BOOTTIME, to 10 ms; tells it from a later one with its id */
    char name[THREAD_NAME_SIZE];
};

/* False if the process is gone. A zombie is not. */
bool cpu_clocks_read(pid_t pid, struct cpu_clocks *clocks);
