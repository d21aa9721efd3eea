/* The services of a skynet process, from its table of handles. Nothing is stopped. */
#pragma once

#include "agent/observe/process.h"

/* Zeroed, it has not looked yet. Holds for one program. */
struct skynet {
    const struct runtime *runtime; /* these two as of the last skynet_find */
    struct process *process;
    uint64_t storage;  /* the address of the table's array of slots; 0 if it is not known */
    uint64_t retry_ns; /* when to search for that again */
};

struct skynet_service {
    uint32_t handle;
    char name[NAME_MAX_SIZE]; /* as its label has it; of a C service, its module's */
    uint64_t main_state;      /* 0 if it has no Lua */
    int64_t mailbox;          /* the messages that wait; -1 if that cannot be read */
};

/* False if the process is no skynet whose table can be proved. After process_update, and before
 * the other calls. */
bool skynet_find(struct skynet *skynet, struct process *process);

/* Visits the services from that slot on, until the deadline. Returns the next slot, or 0. */
uint32_t skynet_each(const struct skynet *skynet, uint32_t slot, uint64_t deadline_ns,
                     void (*visit)(const struct skynet_service *service, void *context),
                     void *context);

/* Those of that name, or all if it is NULL; the longest mailbox first. The caller frees them. */
struct skynet_service *skynet_list(const struct skynet *skynet, const char *name, size_t *count);

bool skynet_read(const struct skynet *skynet, uint32_t handle, struct skynet_service *service);

/* The handle that was registered as ".name"; or 0. */
uint32_t skynet_look_up(const struct skynet *skynet, const char *name);
