/* What a process is doing at this moment, for `luasamp dump`. Nothing is loaded into it. */
#pragma once

#include "agent/observe/process.h"
#include "agent/os/threads.h"
#include "agent/runtime/skynet/services.h"

struct snapshot_thread {
    pid_t tid;
    struct thread_state state;
    struct sample *stack; /* NULL if it could not be taken */
    char *problem;        /* why not */
};

/* Suspended coroutines with equal stacks, in services of one name. */
struct snapshot_group {
    uint64_t count;
    struct sample *stack;
    bool is_idle; /* they are a pool's */
};

/* A zeroed one is empty. Frames are named by the process's program. */
struct snapshot {
    struct snapshot_thread *threads; /* in order of id */
    size_t thread_count;

    bool has_coroutines;           /* they were looked for */
    bool is_exact;                 /* the process did not run meanwhile */
    struct snapshot_group *groups; /* largest first */
    size_t group_count;

    struct skynet_service *services; /* the longest mailbox first */
    size_t service_count;
};

/* Blocked threads are read where they lie. A running one is stopped for some microseconds. */
void snapshot_threads(struct snapshot *snapshot, struct process *process);

/* Those of Lua, and parked goroutines. This and the next stop nothing, and keep only the skynet
 * services of that name, unless it is NULL. */
void snapshot_coroutines(struct snapshot *snapshot, struct process *process, const char *service);

/* Of a skynet, with their mailboxes. Also drops the threads that are in no such service. */
void snapshot_services(struct snapshot *snapshot, struct process *process, const char *service);

void snapshot_free(struct snapshot *snapshot);
