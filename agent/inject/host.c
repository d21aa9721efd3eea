#include "agent/inject/host.h"

#include "agent/os/proc.h"
#include "agent/runtime/go/detect.h"
#include "preload/libc/loader_glibc.h"
#include "preload/wire/attach.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

static void examine(struct inject_host *host, const struct module *module)
{
    struct memory *memory = host->process->memory;
    uint64_t loader_state = module_export(memory, module, LOADER_STATE);
    if (loader_state) {
        host->loader = *module;
        host->loader_state = loader_state;
    } else if (module_export(memory, module, "gnu_get_libc_version")) {
        /* After dlmopen there are several. The first to be loaded lies highest. */
        host->libc = *module;
    } else if (module_export(memory, module, ATTACH_PORT)) {
        host->library = *module;
        host->port = module_export(memory, module, ATTACH_PORT);
    } else if (module_export(memory, module, "malloc")) {
        if (host->allocator_count < HOST_MAX_ALLOCATORS)
            host->allocators[host->allocator_count++] = *module;
    } else if (module_export(memory, module, "dlvsym") &&
               module_export(memory, module, "dladdr1")) {
        /* libdl, before glibc 2.34 */
        host->dlopen = module_export(memory, module, "dlopen");
        host->dlerror = module_export(memory, module, "dlerror");
    }
}

static bool find_functions(struct inject_host *host)
{
    struct memory *memory = host->process->memory;
    if (module_export(memory, &host->libc, "dlopen")) {
        host->dlopen = module_export(memory, &host->libc, "dlopen");
        host->dlerror = module_export(memory, &host->libc, "dlerror");
    }
    host->errno_location = module_export(memory, &host->libc, "__errno_location");
    host->syscall = module_export(memory, &host->libc, "syscall");
    host->wmemcpy = module_export(memory, &host->libc, "wmemcpy");
    return host->dlopen && host->dlerror && host->errno_location && host->syscall &&
           host->wmemcpy && return_path_find(memory, &host->libc, &host->path);
}

static bool has_shadow_stack(pid_t id)
{
    char *status = proc_read(id, "status").bytes;
    bool has_one = status && strstr(status, "\nx86_Thread_features:\tshstk");
    free(status);
    return has_one;
}

/* Filters belong to threads, and each thread makes system calls of ours. */
static bool has_seccomp(pid_t pid)
{
    struct pid_list threads = {0};
    struct proc_status status;
    bool has_filter = false;
    proc_threads(pid, &threads);
    for (size_t i = 0; i < threads.count && !has_filter; i++)
        has_filter = proc_status(threads.ids[i], &status) && status.seccomp;
    free(threads.ids);
    return has_filter;
}

bool inject_identify(struct process *process, struct inject_host *host)
{
    pid_t id = proc_live_thread(process->pid);
    *host = (struct inject_host){.process = process, .program_entry = proc_auxiliary(id, AT_ENTRY)};
    host->token_address = proc_auxiliary(id, AT_RANDOM);
    return process_update(process) &&
           memory_read_now(process->memory, host->token_address, &host->token, sizeof host->token);
}

bool inject_survey(struct process *process, struct inject_host *host, struct error *reason)
{
    pid_t pid = process->pid, id = proc_live_thread(pid);
    if (!inject_identify(process, host)) {
        host->is_starting = !process_has_ended(process);
        return error_set(reason, "its memory cannot be read");
    }
    const struct modules *modules = &process->modules;
    for (size_t i = 0; i < modules->count; i++)
        examine(host, &modules->items[i]->module);

    if (!proc_auxiliary(id, AT_BASE) && !host->loader_state)
        return error_set(reason, "it is statically linked");
    if (!host->loader_state)
        return error_set(reason, "it does not use glibc");
    host->is_starting = !host->libc.start || !find_functions(host);
    if (host->is_starting)
        return error_set(reason, "its glibc lacks a function that injection needs");
    if (go_is_program(proc_path(id, "exe").text))
        return error_set(reason, "it is a Go program, whose runtime keeps its signals to itself");
    if (has_seccomp(pid))
        return error_set(reason, "it has a seccomp filter, which could kill it for our calls");
    if (has_shadow_stack(id))
        return error_set(reason, "it runs with a shadow stack");
    return true;
}

bool inject_host_is_current(const struct inject_host *host)
{
    uint64_t token;
    return memory_read_now(host->process->memory, host->token_address, &token, sizeof token) &&
           token == host->token;
}
