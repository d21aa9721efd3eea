/* What injection needs to know about a process, read without touching it. */
#pragma once

#include "agent/inject/inject_frame_x86_64.h"
#include "agent/observe/process.h"

enum {
    HOST_MAX_ALLOCATORS = 4
};

struct inject_host {
    struct process *process;
    struct module libc, loader;
    struct return_path path;
    uint64_t dlopen, dlerror, errno_location, syscall, wmemcpy; /* functions */
    uint64_t loader_state;                                      /* _rtld_global */

    /* Modules other than libc that define malloc. */
    struct module allocators[HOST_MAX_ALLOCATORS];
    unsigned allocator_count;
    uint64_t program_entry;        /* an address in the executable */
    uint64_t token_address, token; /* the random bytes that the kernel gives each new program */

    /* libluasamp.so, if it is there already; else zeroed. */
    struct module library;
    uint64_t port; /* its struct attach_port */

    bool is_starting; /* the survey has failed, but may have come too soon after an exec */
};

/* Fills in only enough for inject_host_is_current. */
bool inject_identify(struct process *process, struct inject_host *host);

/* False if nothing may be injected. `reason` then completes "cannot inject into process N: ". */
bool inject_survey(struct process *process, struct inject_host *host, struct error *reason);

/* False once the process has ended or called exec. */
bool inject_host_is_current(const struct inject_host *host);

static inline bool module_holds(const struct module *module, uint64_t address)
{
    return module->start <= address && address < module->end;
}
