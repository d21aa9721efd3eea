#include "agent/inject/host.h"

#include "agent/os/proc.h"
#include "agent/runtime/go/detect.h"
#include "preload/wire/attach.h"
#include "preload/wire/region.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

static void examine(struct inject_host *host, const struct module *module)
{
    struct memory *memory = host->process->memory;
    uint64_t port = module_export(memory, module, ATTACH_PORT);
    if (port) {
        host->library = *module;
        host->port = port;
    } else if (!host_libc_take_module(&host->libc, memory, module) &&
               module_export(memory, module, "malloc") &&
               host->allocator_count < HOST_MAX_ALLOCATORS) {
        host->allocators[host->allocator_count++] = *module;
    }
}

static bool has_shadow_stack(pid_t id)
{
    char *status = proc_read(id, "status").bytes;
    bool has_one = status && strstr(status, CPU_SHADOW_STACK);
    free(status);
    return has_one;
}

/* The version is first in the port of every library, and is there before relocation. */
static bool has_other_version(const struct inject_host *host)
{
    uint64_t version;
    return host->port &&
           memory_read_now(host->process->memory, host->port, &version, sizeof version) &&
           version != WIRE_VERSION;
}

bool inject_identify(struct process *process, struct inject_host *host)
{
    *host = (struct inject_host){.process = process};
    if (!process_update(process))
        return false;
    host->token = process->token;
    host->program_entry = proc_auxiliary(proc_live_thread(process->pid), AT_ENTRY);
    return true;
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

    if (!proc_auxiliary(id, AT_BASE) && !host->libc.loader.start)
        return error_set(reason, "it is statically linked");
    if (!host->libc.loader.start)
        return error_set(reason, "it uses neither glibc nor musl");
    if (host->libc.kind == LIBC_MUSL && !LIBC_HAS_MUSL_PORT)
        return error_set(reason, LIBC_NO_MUSL_PORT CPU_NAME);
    host->is_starting = !host_libc_complete(&host->libc, process->memory);
    if (host->is_starting)
        return error_set(reason, "its C library lacks a function that injection needs");
    if (has_other_version(host))
        return error_set(reason, HOST_OTHER_VERSION);
    if (go_is_program(proc_path(id, "exe").text))
        return error_set(reason, "it is a Go program, whose runtime keeps its signals to itself");
    if (has_shadow_stack(id))
        return error_set(reason, "it runs with a shadow stack");
    return true;
}

bool inject_host_is_current(const struct inject_host *host)
{
    return process_runs(host->process, host->token);
}
