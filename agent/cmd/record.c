/* `luasamp record`: profiles a command, or a process that is running. */
#include "agent/record/record.h"
#include "agent/cmd/command.h"
#include "agent/sink/sinks.h"

#include <string.h>

static bool check(const struct options *options, struct error *error)
{
    /* The eBPF tool's `profile 5` samples the whole system for five seconds. */
    bool is_duration = options->command && !options->command[1] && *options->command[0] &&
                       !options->command[0][strspn(options->command[0], "0123456789")];
    return options->pid || (options->command && !is_duration) ||
           error_set(error,
                     COMMAND_NO_TARGET "; luasamp has no system-wide mode, which would need root");
}

static bool check_inject(const struct options *options, struct error *error)
{
    return options->pid ||
           error_set(error,
                     "name the process to attach to: luasamp-inject [OPTIONS] PID [SECONDS]");
}

static int record(const struct options *options)
{
    return record_run(&(struct recording){
        options,
        {progress_sink_add, histogram_sink_add, file_sink_add, push_sink_add, summary_sink_add},
        .say = command_note});
}

#define TEXTS                                                                                      \
    .usage = "luasamp record [OPTIONS] -- COMMAND...\n"                                            \
             "luasamp record [OPTIONS] -p PID [SECONDS]\n"                                         \
             "luasamp-inject [OPTIONS] PID [SECONDS]\n",                                           \
    .description = "Samples the script and native stacks of a program and its children.\n",        \
    .notes = "Under LD_PRELOAD=libluasamp.so each long option is a variable:\n"                    \
             "--max-depth is LUASAMP_MAX_DEPTH.\n",                                                \
    .examples = "luasamp record -- lua5.4 job.lua\n"                                               \
                "luasamp record -o flame.html --service agent -- ./skynet config\n"                \
                "luasamp record -p 1234 -t 30 --mode offcpu -o blocked.svg\n"

COMMAND(record_command, .name = "record", .summary = "profile a command or a running process",
        .order = 10, .syntax = {FOR_RECORD, OPERANDS_COMMAND}, TEXTS, .check = check,
        .execute = record);

/* Another spelling of `luasamp record -p PID`. */
COMMAND(inject_command, .name = "inject", .syntax = {FOR_RECORD, OPERANDS_PID}, TEXTS,
        .check = check_inject, .execute = record);
