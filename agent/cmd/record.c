/* `luasamp record`: profiles a command, or a process that is running. */
#include "agent/record/record.h"
#include "agent/cmd/command.h"
#include "agent/sink/sinks.h"

#include <stdlib.h>
#include <string.h>

static void say(const char *text)
{
    command_say("%s", text);
}

static void print_help(void)
{
    char *options = options_help();
    printf("Usage: luasamp record [OPTIONS] -- COMMAND...\n"
           "       luasamp record [OPTIONS] -p PID [SECONDS]\n"
           "       luasamp-inject [OPTIONS] PID [SECONDS]\n\n"
           "Samples the script and native stacks of a program and its children.\n\n"
           "Options:\n%s\n"
           "Under LD_PRELOAD=libluasamp.so each long option is a variable: --max-depth is\n"
           "LUASAMP_MAX_DEPTH.\n\n"
           "Examples:\n"
           "  luasamp record -- lua5.4 job.lua\n"
           "  luasamp record -o flame.html --service agent -- ./skynet config\n"
           "  luasamp record -p 1234 -t 30 --mode offcpu -o blocked.svg\n",
           options);
    free(options);
}

/* With `needs_pid` the first word that is no option is a pid, not a command. */
static int run(int argc, char **argv, bool needs_pid)
{
    struct options options;
    struct error error;
    bool help;
    options_default(&options);
    options.needs_pid = needs_pid;
    if (!options_parse(&options, argc, argv, &help, say, &error))
        return command_fail(EXIT_USAGE, &error);
    if (help) {
        print_help();
        return EXIT_SUCCESS;
    }
    if (needs_pid && !options.pid) {
        command_say("name the process to attach to: luasamp-inject [OPTIONS] PID [SECONDS]");
        return EXIT_USAGE;
    }
    /* The eBPF tool's `profile 5` samples the whole system for five seconds. */
    bool is_duration = options.command && !options.command[1] && *options.command[0] &&
                       !options.command[0][strspn(options.command[0], "0123456789")];
    if (!options.pid && (!options.command || is_duration)) {
        command_say("name a command after --, or a process with -p PID; luasamp has no "
                    "system-wide mode, which would need root");
        return EXIT_USAGE;
    }
    return record_run(&(struct recording){
        &options,
        {progress_sink_add, histogram_sink_add, file_sink_add, push_sink_add, summary_sink_add},
        .say = say});
}

static int run_record(int argc, char **argv)
{
    return run(argc, argv, false);
}

COMMAND(record, .name = "record", .summary = "profile a command or a running process", .order = 10,
        .run = run_record);

/* `luasamp-inject [OPTIONS] PID [SECONDS]`: another spelling of `luasamp record -p PID`. */
static int run_inject(int argc, char **argv)
{
    return run(argc, argv, true);
}

COMMAND(inject, .name = "inject", .run = run_inject);
