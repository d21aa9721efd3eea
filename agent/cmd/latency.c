/* `luasamp latency`: how long each lua_pcall and lua_resume takes. */
#include "agent/cmd/command.h"
#include "agent/record/record.h"
#include "agent/sink/sinks.h"

#include <stdlib.h>
#include <string.h>

#define PTRACE_OPTION "--engine ptrace"

static void print_help(void)
{
    puts("Usage: luasamp latency [OPTIONS] -- COMMAND...\n"
         "       luasamp latency [OPTIONS] -p PID [SECONDS]\n\n"
         "Times every lua_pcall and lua_resume of a program that embeds Lua or LuaJIT. Prints a\n"
         "histogram, a row for each entry function, and what the slowest calls were doing.\n\n"
         "Options:\n"
         "  -p, --pid PID             attach to a running process\n"
         "  -o, --output FILE         write the report there [stdout]\n"
         "  -t, --duration SECONDS    stop after this long [at exit or Ctrl-C]\n"
         "      --max N               stop after N calls\n"
         "  -l, --limit N             show the N functions with the longest calls [20]\n"
         "  -L, --tid TID             only this thread\n"
         "      --service NAME        only this skynet service\n"
         "      --by LIST             split the rows by pid, thread, handle\n"
         "  -F, --frequency HZ        CPU samples, which show the inside of slow calls [99]\n"
         "      --lines               show their current lines\n"
         "      --children            follow all child processes [with -p, those of the same "
         "program]\n"
         "      --no-children         follow none\n\n"
         "Examples:\n"
         "  luasamp latency -p \"$(cat nginx.pid)\" -t 60\n"
         "  luasamp latency --service agent -- ./skynet config");
}

static const char *foreign_option(const struct options *options)
{
    return options->format                            ? "--format"
           : options->distribution                    ? "--distr"
           : options->mode != modes                   ? "--mode"
           : options->engine == ENGINE_PTRACE         ? PTRACE_OPTION
           : options->push                            ? "--push"
           : options->every_ns                        ? "--every"
           : options->cpu >= 0                        ? "--cpu"
           : options->kernel                          ? "--kernel"
           : options->settings.frames != FRAMES_MIXED ? "--frames"
                                                      : NULL;
}

/* Code that is shared with record advises record's option, which is refused here. */
static void say(const char *text)
{
    const char *option = strstr(text, PTRACE_OPTION);
    if (!option) {
        command_say("%s", text);
        return;
    }
    const char *rest = option + strlen(PTRACE_OPTION);
    bool is_quoted = option > text && option[-1] == '`' && *rest == '`';
    command_say("%.*s`luasamp record " PTRACE_OPTION "` (which samples, but times no call)%s",
                (int)(option - text) - is_quoted, text, rest + is_quoted);
}

static int latency_run(int argc, char **argv)
{
    struct options options;
    struct error error;
    bool help;
    options_default(&options);
    if (!options_parse(&options, argc, argv, &help, say, &error))
        return command_fail(EXIT_USAGE, &error);
    if (help) {
        print_help();
        return EXIT_SUCCESS;
    }
    if (foreign_option(&options)) {
        command_say("%s is an option of `luasamp record`, not of latency",
                    foreign_option(&options));
        return EXIT_USAGE;
    }
    if (!options.pid && !options.command) {
        command_say("name a command after --, or a process with -p PID");
        return EXIT_USAGE;
    }
    return record_run(
        &(struct recording){&options, {progress_sink_add, latency_sink_add}, .say = say});
}

COMMAND(latency, .name = "latency", .summary = "time each lua_pcall and lua_resume", .order = 40,
        .run = latency_run);
