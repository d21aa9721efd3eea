/* `luasamp record`: profiles a command, or a process that is running. */
#include "agent/cmd/record.h"

#include "agent/cmd/command.h"
#include "agent/record/attach.h"
#include "agent/record/launch.h"
#include "agent/sink/progress.h"
#include "agent/sink/summary.h"
#include "agent/source/offcpu/offcpu_source.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

static struct session *attached;
static void (*reword)(struct error *message);

static void say(const char *text)
{
    struct error message;
    progress_clear();
    if (reword) {
        error_set(&message, "%s", text);
        reword(&message);
    }
    command_say("%s", reword ? message.text : text);
}

static int fail(const struct error *error)
{
    say(error->text);
    return EXIT_FAILURE;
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

static struct session *begin(const struct options *options, pid_t pid, const struct record_use *use,
                             struct error *error)
{
    struct session *session = session_new(options, pid, !use, say, error);
    if (session && use)
        use->begin(session);
    return session;
}

static bool run(struct session *session, const struct record_use *use)
{
    struct error error;
    bool is_written = session_run(session, &error) && (!use || use->report(session, &error));
    if (!is_written)
        fail(&error);
    else if (!use && !session_options(session)->quiet)
        summary_print(session, stderr);
    return is_written;
}

static int record_command(const struct options *options, const struct record_use *use)
{
    struct error error;
    pid_t pid = launch_prepare(options->command, &error);
    if (pid < 0)
        return fail(&error);
    launch_share_terminal();
    struct session *session = begin(options, pid, use, &error);
    bool has_started = session && launch_start(session, &error);
    if (!has_started)
        fail(&error);
    bool is_written = has_started && run(session, use);
    if (session)
        session_free(session);
    int status = launch_wait();
    if (launch_may_have_killed(status))
        command_say("%s died of SIGPROF, the sampling signal; if it resets that by a raw system "
                    "call, record it with --signal URG",
                    options->command[0]);
    return status || is_written ? status : EXIT_FAILURE;
}

static void detach(int number)
{
    (void)number;
    session_stop(attached);
}

static int record_process(const struct options *options, const struct record_use *use)
{
    static const int ending[] = {SIGINT, SIGTERM, SIGHUP};
    struct error error;
    attached = begin(options, options->pid, use, &error);
    if (!attached)
        return fail(&error);
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < sizeof ending / sizeof *ending; i++)
        sigaction(ending[i], &(struct sigaction){.sa_handler = detach, .sa_flags = SA_RESTART},
                  NULL);
    int status = EXIT_FAILURE;
    if (offcpu_start(attached, &error) && attach_start(attached, &error)) {
        progress_add(attached);
        status = run(attached, use) ? EXIT_SUCCESS : EXIT_FAILURE;
    } else {
        fail(&error);
    }
    for (size_t i = 0; i < sizeof ending / sizeof *ending; i++)
        signal(ending[i], SIG_IGN);
    session_free(attached);
    return status;
}

int record_target(const struct options *options, const struct record_use *use)
{
    reword = use ? use->reword : NULL;
    return options->command ? record_command(options, use) : record_process(options, use);
}

int record_run(int argc, char **argv, bool needs_pid)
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
    return record_target(&options, NULL);
}

static int run_record(int argc, char **argv)
{
    return record_run(argc, argv, false);
}

COMMAND(record, .name = "record", .summary = "profile a command or a running process", .order = 10,
        .run = run_record);
