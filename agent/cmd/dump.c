/* luasamp dump: every thread's stack, now, in a process and its workers. */
#include "agent/snapshot/dump.h"

#include "agent/cmd/command.h"
#include "agent/os/proc.h"
#include "agent/snapshot/family.h"
#include "collapse/base/table.h"
#include "collapse/write/output.h"

#include <stdlib.h>
#include <string.h>

struct dumping {
    const struct options *options;
    struct observer observer;
    struct dump *dump;
    bool has_stack, has_coroutines, has_service; /* in any process */
};

static void warn_once(void *said, const char *text)
{
    bool is_new;
    table_add(said, text, strlen(text), &is_new);
    if (is_new)
        command_note(text);
}

static bool has_stack(const struct snapshot *snapshot, pid_t pid, struct error *error)
{
    for (size_t i = 0; i < snapshot->thread_count; i++)
        if (snapshot->threads[i].stack)
            return true;
    if (snapshot->thread_count)
        return error_set(error, "no stack: %s", snapshot->threads[0].problem);
    return error_set(error, "process %d ended before it was read", pid);
}

/* The error says why the process has no stack, if so. A descendant that has ended is left out. */
static void add_process(struct dumping *dumping, struct process *process,
                        struct family_member member, struct error *error)
{
    struct dump_entry entry = {.pid = member.pid, .parent = member.parent, .process = process};
    if (process && process_update(process))
        snapshot_threads(&entry.snapshot, process);
    entry.problem = entry.snapshot.thread_count ? NULL : error->text;
    if (process && has_stack(&entry.snapshot, member.pid, error)) {
        const char *service = dumping->options->service;
        snapshot_services(&entry.snapshot, process, service);
        if (dumping->options->coroutines)
            snapshot_coroutines(&entry.snapshot, process, service);
        dumping->has_stack = true;
        dumping->has_coroutines |= entry.snapshot.has_coroutines;
        dumping->has_service |= entry.snapshot.service_count || entry.snapshot.thread_count ||
                                entry.snapshot.group_count;
    }
    if (!entry.problem || !member.parent || proc_live_thread(member.pid))
        dump_add(dumping->dump, &entry);
    snapshot_free(&entry.snapshot);
}

static void add_descendants(struct dumping *dumping, pid_t pid)
{
    struct family family = family_of(pid, dumping->options->all_children);
    for (size_t i = 0; i < family.count; i++) {
        struct error error;
        struct process *process = process_open(family.members[i].pid, &dumping->observer, &error);
        add_process(dumping, process, family.members[i], &error);
        process_close(process);
    }
    if (family.count == FAMILY_MOST_MEMBERS)
        command_say("only the first %d descendants are shown", FAMILY_MOST_MEMBERS);
    free(family.members);
}

static bool dump(struct dumping *dumping, struct process *process, struct error *error)
{
    struct output output;
    add_process(dumping, process, (struct family_member){.pid = process->pid}, error);
    if (dumping->options->settings.children)
        add_descendants(dumping, process->pid);
    if (dumping->has_stack && !dumping->has_service)
        return error_set(error, "process %d has no skynet service named '%s'", process->pid,
                         dumping->options->service);
    if (!dumping->has_stack || !output_open(&output, "-", error))
        return false;
    if (dumping->options->coroutines && !dumping->has_coroutines)
        command_note("--coroutines: the process runs no Lua or Go whose coroutines can be listed");
    dump_write(dumping->dump, output.file);
    return output_close(&output, error);
}

static bool check(const struct options *options, struct error *error)
{
    return options->pid || error_set(error, "give the id of one process");
}

static int execute(const struct options *options)
{
    struct error error;
    struct settings settings = options->settings;
    settings.lines = true;
    struct observer observer = {.resolver = resolver_new(),
                                .settings = &settings,
                                .warn = warn_once,
                                .context = table_new(0)};
    struct dumping dumping = {options, observer, .dump = dump_new(options->json)};
    struct process *process = process_open(options->pid, &observer, &error);
    bool is_done = process && dump(&dumping, process, &error);
    dump_free(dumping.dump);
    process_close(process);
    resolver_free(observer.resolver);
    table_free(observer.context);
    return is_done ? EXIT_SUCCESS : command_fail(EXIT_FAILURE, &error);
}

COMMAND(dump_command, .name = "dump", .summary = "print every thread's stack, now", .order = 30,
        .syntax = {FOR_DUMP, OPERANDS_PID}, .usage = "luasamp dump [OPTIONS] PID\n",
        .description =
            "Prints every thread's stack, leaf first, with current lines, for a process and its\n"
            "workers. Nothing is loaded into them, so this is safe even in a deadlock.\n",
        .examples = "luasamp dump --coroutines 1234\n"
                    "luasamp dump --coroutines --service agent 1234\n",
        .check = check, .execute = execute);
