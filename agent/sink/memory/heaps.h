/* The processes and VMs whose memory a recording follows.
 *
 * What has ended is no longer in use. But when the whole program ends, closing its VMs and its
 * processes as it goes, the moment before is what counts. */
#pragma once

#include "agent/session/id_map.h"
#include "agent/sink/memory/collections.h"
#include "agent/symbols/program.h"

/* When a process or a VM ended. Zeroed, it has not. */
struct heap_end {
    uint64_t time_ns;   /* on the agent's clock */
    uint64_t openings;  /* of VMs in the whole recording, until then */
    uint64_t allocated; /* by its process, until then */
};

struct heap_vm {
    uint64_t serial;
    struct gc_layout layout;
    struct collections collections;
    uint64_t bytes;
    uint64_t first_bytes, peak; /* since whoever reads them has last zeroed them */
    uint64_t noted_ns;          /* the collections.completed_ns that they have seen */
    char *service;              /* NULL outside skynet */
    uint64_t handle;
    uint64_t met_ns; /* when it was first heard of */
    uint64_t stamp;  /* equal for all blocks that are freed in one go, as by closing */
    struct heap_end end;

    /* Private. */
    struct collections before_stamp;
    uint64_t bytes_at_stamp;
    struct gc_status polled;
    enum {
        POLL_NONE, /* or the library has told of the VM since */
        POLL_READ,
        POLL_GONE
    } poll;
};

struct heap_process {
    pid_t pid;
    char name[THREAD_NAME_SIZE + 1];
    struct id_map vms;    /* of struct heap_vm, by the address of the global state */
    struct id_map blocks; /* for live.c */
    uint64_t allocated, seen_ns;
    struct heap_end end;
    bool may_read;
};

struct heaps {
    struct id_map processes; /* by the serial number of their program */
    uint64_t openings;
};

void heaps_init(struct heaps *heaps);
void heaps_free(struct heaps *heaps);

struct heap_process *heaps_process(struct heaps *heaps, const struct program *program);

/* Returns the record's VM, or NULL. */
struct heap_vm *heaps_take(struct heaps *heaps, struct program *program,
                           const struct heap_record *record, bool may_read);

/* A VM tells nothing while it is idle, so this reads each from outside, where that is allowed. It
 * takes only their sizes, and notices processes that have ended. */
void heaps_poll(struct heaps *heaps);

/* Takes the rest of what the last poll has read. All earlier records must have been taken. */
void heaps_settle(struct heaps *heaps);

/* Forgets what has ended and cannot be part of the program's end. `going_ns` is a time at which the
 * recording is known to go on, or 0. */
void heaps_prune(struct heaps *heaps, uint64_t going_ns);

/* Whether all processes have ended. */
bool heaps_are_over(const struct heaps *heaps);

/* Whether it is to be shown, given that. `vm` may be NULL, for the process itself. */
bool heaps_count(const struct heap_process *process, const struct heap_vm *vm, bool are_over);
