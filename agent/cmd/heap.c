/* luasamp heap: what holds the script heap of a running process. */
#include "agent/cmd/command.h"
#include "agent/cmd/report_input.h"
#include "agent/heap/heap_snapshot.h"
#include "agent/os/terminal.h"
#include "collapse/write/output.h"
#include "preload/wire/clock.h"

#include <stdlib.h>

#define PROGRESS_PERIOD (100 * MILLISECOND)

static void show_progress(const char *text)
{
    static uint64_t due_ns;
    if (clock_now() < due_ns)
        return;
    due_ns = clock_now() + PROGRESS_PERIOD;
    fprintf(stderr, TERMINAL_ERASE_LINE "luasamp: %s", text);
}

static bool write_out(const struct heap_snapshot *snapshot, const struct write_request *request,
                      struct error *error)
{
    struct output output;
    if (request->format->is_text) {
        if (!output_open(&output, request->path, error))
            return false;
        heap_snapshot_table(snapshot, request->text.top, output.file);
        return output_close(&output, error);
    }
    struct profile *profile = heap_snapshot_profile(snapshot);
    for (uint32_t i = 0; i < profile_comment_count(profile); i++)
        command_note(profile_comment_text(profile, i));
    bool is_written = write_profile(profile, request, error);
    profile_free(profile);
    return is_written;
}

static bool take(const struct options *options, struct process *process, struct error *error)
{
    struct write_request request = report_request(options);
    bool is_watched = terminal_can_redraw() && !terminal_is_taken();
    struct heap_snapshot snapshot = {process, options->service,
                                     .progress = is_watched ? show_progress : NULL};
    if (!write_check(request.path, error))
        return false;
    bool is_done = heap_snapshot_take(&snapshot, error);
    if (snapshot.progress)
        fputs(TERMINAL_ERASE_LINE, stderr);
    is_done = is_done && write_out(&snapshot, &request, error);
    heap_snapshot_free(&snapshot);
    return is_done;
}

static bool check(const struct options *options, struct error *error)
{
    return options->pid || error_set(error, "give the id of one process");
}

static int execute(const struct options *options)
{
    struct error error;
    struct observer observer = {.resolver = resolver_new(),
                                .settings = &options->settings,
                                .trusts_seccomp = options->trusts_seccomp};
    struct process *process = process_open(options->pid, &observer, &error);
    bool is_done = process && take(options, process, &error);
    process_close(process);
    resolver_free(observer.resolver);
    return is_done ? EXIT_SUCCESS : command_fail(EXIT_FAILURE, &error);
}

COMMAND(heap_command, .name = "heap", .summary = "show what holds a process's script heap",
        .order = 35, .syntax = {FOR_HEAP, OPERANDS_PID}, .usage = "luasamp heap [OPTIONS] PID\n",
        .description =
            "Takes a snapshot of the Lua, LuaJIT or Perl heap, and shows the bytes that each\n"
            "reference path retains: as a table, or with -o in any format. Nothing is loaded into\n"
            "the process, which pauses for a few milliseconds. `luasamp diff` compares two.\n",
        .examples = "luasamp heap 1234\n"
                    "luasamp heap --service gate -o heap.html 1234\n",
        .check = check, .execute = execute);
