#include "agent/observe/process.h"

#include "agent/observe/frame_index.h"
#include "agent/observe/runtime_facts.h"
#include "agent/os/access.h"
#include "agent/os/proc.h"
#include "collapse/base/alloc.h"
#include "collapse/base/text.h"
#include "preload/walk/walker.h"
#include "preload/wire/attach.h"
#include "preload/wire/clock.h"

#include <elf.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAPS_LIFETIME SECOND
#define EXEC_PATIENCE (1500 * MILLISECOND)
#define EXEC_REST MILLISECOND

enum {
    MAX_OPEN_TRIES = 50 /* of a process that calls exec under our hands */
};

void process_warn(const struct process *process, const char *text)
{
    if (process->observer.warn)
        process->observer.warn(process->observer.context, text);
}

void process_read_modules(struct process *process)
{
    process->maps_read_ns = clock_now();
    if (!modules_update(&process->modules, process->reader, process->memory))
        return;
    process->has_news = true;
    for (size_t i = 0; i < process->modules.count; i++) {
        struct loaded_module *loaded = process->modules.items[i];
        if (loaded->is_announced)
            continue;
        program_add_module(process->program, loaded->module.fingerprint, loaded->path,
                           loaded->module.start);
        frame_index_supply(process, loaded);
        if (strstr(loaded->path, "luasamp") &&
            module_export(process->memory, &loaded->module, ATTACH_PORT))
            process->library = loaded->module.start;
        loaded->is_announced = true;
    }
}

static uint64_t began_ns(pid_t pid)
{
    uint64_t ticks = proc_stat(pid, STAT_START_TIME);
    uint64_t boot_ns = clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME);
    return boot_ns + (ticks + 1) * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

static void forget_runtimes(struct process *process)
{
    memset(process->facts, 0, sizeof process->facts);
    process->facts_count = process->runtime_count = 0;
}

static bool begin_program(struct process *process)
{
    struct proc_status status;
    uint64_t address = proc_auxiliary(process->reader, AT_RANDOM);
    if (!proc_status(process->reader, &status) ||
        !memory_read_now(process->memory, address, &process->token.bytes,
                         sizeof process->token.bytes))
        return false;
    process->token.address = address;
    process->first_stack = proc_stat(process->reader, STAT_START_STACK);
    char *name = proc_name(process->pid), *directory = proc_link(process->reader, "cwd");
    if (process->program && process->observer.leaving)
        process->observer.leaving(process->observer.context);
    if (process->program)
        program_free(process->program);
    process->program =
        program_new(process->observer.resolver,
                    &(struct program_identity){.pid = process->pid,
                                               .uid = status.effective_uid,
                                               .gid = status.effective_gid,
                                               .name = name ? name : "",
                                               .directory = directory ? directory : "/",
                                               .began_ns = began_ns(process->pid)});
    free(name);
    free(directory);
    modules_free(&process->modules);
    process->library = 0;
    memory_forget_constants(process->memory);
    forget_runtimes(process);
    process_read_modules(process);
    return true;
}

bool process_runs(const struct process *process, struct exec_token token)
{
    uint64_t bytes;
    return memory_read_now(process->memory, token.address, &bytes, sizeof bytes) &&
           bytes == token.bytes;
}

static bool catch_up(struct process *process)
{
    if (process->program && process_runs(process, process->token))
        return true;
    if (process_has_ended(process))
        return false;
    process->reader = proc_live_thread(process->pid);
    memory_use_thread(process->memory, process->reader);
    return (process->program && process_runs(process, process->token)) || begin_program(process);
}

/* In the middle of an exec, a process has no auxiliary vector, and nothing to read yet. */
static bool catch_up_first(struct process *process, struct error *error)
{
    const struct timespec rest = clock_timespec(EXEC_REST);
    uint64_t deadline_ns = clock_now() + EXEC_PATIENCE;
    for (unsigned tries = 0; !catch_up(process);) {
        if (!access_may_read(process->pid, error))
            return false;
        bool is_in_exec = !proc_auxiliary(process->reader, AT_RANDOM);
        if (is_in_exec ? clock_now() > deadline_ns : ++tries == MAX_OPEN_TRIES)
            return error_set(error, "cannot read the memory of process %d", process->pid);
        if (is_in_exec)
            nanosleep(&rest, NULL);
    }
    return true;
}

struct process *process_open(pid_t pid, const struct observer *observer, struct error *error)
{
    if (!access_may_read(pid, error))
        return NULL;
    struct process *process = alloc_zeroed(1, sizeof *process);
    process->pid = pid;
    process->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    process->observer = *observer;
    process->memory = memory_open(pid, process);
    if (catch_up_first(process, error))
        return process;
    process_close(process);
    return NULL;
}

void process_close(struct process *process)
{
    if (!process)
        return;
    if (process->pidfd >= 0)
        close(process->pidfd);
    if (process->program)
        program_free(process->program);
    modules_free(&process->modules);
    memory_close(process->memory);
    free(process);
}

static void add_runtime(struct process *process, const struct loaded_module *loaded)
{
    const struct facts *facts = runtime_facts_of(process, loaded);
    if (!facts || process->facts_count == WALK_MAX_RUNTIMES)
        return;
    process->facts[process->facts_count++] = facts;
    const struct walker *walker = walker_for(facts);
    if (walker) {
        unsigned index = process->runtime_count++;
        process->runtimes[index] = (struct runtime){walker, facts, loaded->module, index};
    }
    if (facts->problem[0] && process->observer.settings->frames != FRAMES_NATIVE) {
        char *text = alloc_format("%s in %s gets native frames only: %s",
                                  facts->version[0] ? facts->version : "the interpreter",
                                  loaded->path, facts->problem);
        char *printable = text_printable(text, strlen(text));
        process_warn(process, printable);
        free(printable);
        free(text);
    }
}

static void find_runtimes(struct process *process)
{
    process->has_news = process->has_notes = false;
    forget_runtimes(process);
    for (size_t i = 0; i < process->modules.count; i++)
        add_runtime(process, process->modules.items[i]);
}

bool process_update(struct process *process)
{
    if (!catch_up(process))
        return false;
    if (clock_now() - process->maps_read_ns > MAPS_LIFETIME)
        process_read_modules(process);
    modules_sweep(&process->modules);
    if (process->has_news)
        find_runtimes(process);
    return true;
}

bool process_has_ended(const struct process *process)
{
    if (process->pidfd < 0)
        return !proc_live_thread(process->pid);
    return poll(&(struct pollfd){.fd = process->pidfd, .events = POLLIN}, 1, 0) > 0;
}
