/* The inside of a process, shared by process.c and process_walk.c. */
#pragma once

#include "agent/observe/process.h"

struct process {
    pid_t pid, reader; /* memory is read through the thread `reader` */
    int pidfd;
    struct observer observer;
    struct memory *memory;

    /* The kernel puts random bytes on each new program's stack: they change with exec. */
    uint64_t token_address, token;
    uint64_t first_stack; /* where the first thread's stack began */
    struct program *program;
    struct modules modules;
    uint64_t maps_read_ns, walks;
    bool has_news;  /* modules have changed since runtimes were looked for */
    bool has_notes; /* the notes in the shared walk are about these runtimes */

    const struct facts *facts[WALK_MAX_RUNTIMES];
    struct runtime runtimes[WALK_MAX_RUNTIMES];
    unsigned facts_count, runtime_count;
};

void process_read_modules(struct process *process);
void process_warn(const struct process *process, const char *text);
