/* luasamp dump: every thread's stack, now. */
#include "agent/snapshot/dump.h"

#include "agent/cmd/command.h"
#include "collapse/base/table.h"
#include "collapse/write/output.h"

#include <stdlib.h>
#include <string.h>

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

static bool dump(const struct options *options, struct process *process, struct error *error)
{
    struct snapshot snapshot = {0};
    struct output output;
    if (process_update(process))
        snapshot_threads(&snapshot, process);
    bool is_done = has_stack(&snapshot, process->pid, error);
    if (is_done && options->coroutines) {
        snapshot_coroutines(&snapshot, process);
        if (!snapshot.has_coroutines)
            command_note(
                "--coroutines: the process runs no Lua or Go whose coroutines can be listed");
    }
    if (is_done && (is_done = output_open(&output, "-", error))) {
        (options->json ? dump_json : dump_text)(&snapshot, process, output.file);
        is_done = output_close(&output, error);
    }
    snapshot_free(&snapshot);
    return is_done;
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
    struct process *process = process_open(options->pid, &observer, &error);
    bool is_done = process && dump(options, process, &error);
    process_close(process);
    resolver_free(observer.resolver);
    table_free(observer.context);
    return is_done ? EXIT_SUCCESS : command_fail(EXIT_FAILURE, &error);
}

COMMAND(dump_command, .name = "dump", .summary = "print every thread's stack, now", .order = 30,
        .syntax = {FOR_DUMP, OPERANDS_PID}, .usage = "luasamp dump [OPTIONS] PID\n",
        .description =
            "Prints every thread's stack, leaf first, with current lines. Nothing is loaded into\n"
            "the process, so this is safe even when it is deadlocked.\n",
        .examples = "luasamp dump --coroutines 1234\n", .check = check, .execute = execute);
