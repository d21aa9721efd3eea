/* `luasamp latency`: how long each lua_pcall and lua_resume takes. */
#include "agent/cmd/command.h"
#include "agent/cmd/record.h"
#include "agent/sink/latency/report.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PTRACE_OPTION "--engine ptrace"

static struct {
    struct timings *timings;
    uint64_t most_calls;
    FILE *out;
    bool is_file;
} run;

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
           : options->mode != MODE_CPU                ? "--mode"
           : options->engine == ENGINE_PTRACE         ? PTRACE_OPTION
           : options->push                            ? "--push"
           : options->every_ns                        ? "--every"
           : options->cpu >= 0                        ? "--cpu"
           : options->kernel                          ? "--kernel"
           : options->settings.frames != FRAMES_MIXED ? "--frames"
                                                      : NULL;
}

static void note(const char *text)
{
    command_say("%s", text);
}

/* Code that is shared with record advises record's option, which is refused here. */
static void reword(struct error *message)
{
    const char *option = strstr(message->text, PTRACE_OPTION);
    if (!option)
        return;
    const char *rest = option + strlen(PTRACE_OPTION);
    bool is_quoted = option > message->text && option[-1] == '`' && *rest == '`';
    error_set(message,
              "%.*s`luasamp record " PTRACE_OPTION "` (which samples, but times no call)%s",
              (int)(option - message->text) - is_quoted, message->text, rest + is_quoted);
}

static void begin(struct session *session)
{
    run.timings = timings_add(session, run.most_calls);
}

static bool explain_emptiness(const struct timings *timings, struct error *error)
{
    if (timings->filtered)
        return error_set(error, "no call matched -L or --service");
    if (!timings->has_hooks)
        return error_set(error,
                         "no hook can see this program's calls: it has no Lua, or has it linked "
                         "into the code that calls it, as the lua5.4 and luajit programs do. "
                         "`luasamp record` needs no hook, and shows where the time goes");
    if (timings->has_run_scripts)
        return error_set(error, "scripts ran, but no lua_pcall or lua_resume that a hook can see "
                                "began: they may be in one from before attaching. "
                                "`luasamp record` shows where the time goes");
    return error_set(
        error, "no lua_pcall or lua_resume was made: the program was idle, or is blocked in a "
               "call from before attaching; `luasamp dump PID` shows which");
}

/* A file is emptied only now, so that a run that fails leaves an earlier report alone. */
static bool report(struct session *session, struct error *error)
{
    if (!run.timings->microseconds.count && !run.timings->unfinished.count)
        return explain_emptiness(run.timings, error);
    if (run.is_file && ftruncate(fileno(run.out), 0) != 0 && errno != EINVAL)
        return error_set(error, "cannot write the report: %s", strerror(errno));
    latency_print(run.timings, session_options(session), session_totals(session)->lost, run.out);
    return (fflush(run.out) == 0 && !ferror(run.out)) ||
           error_set(error, "cannot write the report: %s", strerror(errno));
}

static int latency_run(int argc, char **argv)
{
    struct options options;
    struct error error;
    bool help;
    options_default(&options);
    if (!options_parse(&options, argc, argv, &help, note, &error))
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
    run.is_file = options.output && strcmp(options.output, "-") != 0;
    run.out = run.is_file ? fopen(options.output, "ae") : stdout;
    if (!run.out) {
        command_say("cannot write %s: %s", options.output, strerror(errno));
        return EXIT_FAILURE;
    }
    run.most_calls = options.max_samples;
    options.max_samples = 0;
    options.engine = ENGINE_SIGNAL;
    options.settings.time_calls = true;
    int status = record_target(
        &options, &(struct record_use){.begin = begin, .report = report, .reword = reword});
    if (run.timings)
        timings_free(run.timings);
    if (run.is_file)
        fclose(run.out);
    return status;
}

COMMAND(latency, .name = "latency", .summary = "time each lua_pcall and lua_resume", .order = 40,
        .run = latency_run);
