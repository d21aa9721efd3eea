/* The goroutines of a Go program that are not running, read without stopping it. */
#pragma once

#include "agent/observe/process.h"

/* Zeroed at first, and after exec. */
struct goroutines {
    uint64_t list, reasons; /* addresses */
    uint64_t first_search_ns;
    bool is_given_up;
};

enum goroutine_state {
    GOROUTINE_PARKED,
    GOROUTINE_RUNNABLE,
    GOROUTINE_IN_SYSTEM_CALL, /* or in C; its thread may be running */
};

struct goroutine {
    enum goroutine_state state;
    char reason[64];       /* why it is parked, in the runtime's words; may be empty */
    pid_t thread;          /* in a system call: the id in the program's own pid namespace */
    bool is_housekeeping;  /* one of the runtime's own, with none of the program's code */
    struct sample *sample; /* in a union sample_buffer, which the visitor may change */
};

/* Whether this is a Go program whose goroutines can be read, now or once it has started. If it is
 * Go and they cannot, the observer is warned. */
bool goroutines_find(struct goroutines *goroutines, struct process *process);

void goroutines_each(const struct goroutines *goroutines, struct process *process,
                     void (*visit)(struct goroutine *goroutine, void *context), void *context);

/* Whether the last process_walk met Go code. */
bool goroutines_walked_go(struct process *process);
