/* What injection needs to know about a process, read without touching it. */
#pragma once

#include "agent/libc/host_libc.h"
#include "agent/observe/process.h"

#define HOST_OTHER_VERSION "it has another version of libluasamp.so loaded"

enum {
    HOST_MAX_ALLOCATORS = 4
};

struct inject_host {
    struct process *process;
    struct host_libc libc;

    /* Modules other than libc that define malloc. */
    struct module allocators[HOST_MAX_ALLOCATORS];
    unsigned allocator_count;
    uint64_t program_entry; /* an address in the executable */
    struct exec_token token;

    /* libluasamp.so, if it is there already; else zeroed. */
    struct module library;
    uint64_t port; /* its struct attach_port */

    bool is_starting; /* the survey has failed, but may have come too soon after an exec */
};

/* Fills in only enough for inject_host_is_current. */
bool inject_identify(struct process *process, struct inject_host *host);

/* False if nothing may be injected. `reason` then completes "cannot inject into process N: ".
 * Seccomp is left to filters.h. */
bool inject_survey(struct process *process, struct inject_host *host, struct error *reason);

/* False once the process has ended or called exec. */
bool inject_host_is_current(const struct inject_host *host);
