/* Finding the Lua VMs of a process: skynet lists them, and elsewhere the heap is searched. */
#pragma once

#include "agent/runtime/skynet/services.h"

/* Zeroed, it is at the start. */
struct machine_search {
    bool is_begun, is_by_table;
    uint64_t next; /* a slot or an address */
};

typedef void machine_visitor(const struct runtime *runtime, uint64_t main_state, void *context);

bool machines_are_possible(const struct process *process);

/* Goes on until about the deadline. Returns true when it is through, and at the start again. */
bool machines_search(struct machine_search *search, struct skynet *skynet, struct process *process,
                     uint64_t deadline_ns, machine_visitor *visit, void *context);
