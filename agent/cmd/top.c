/* luasamp top: a live table of where the time goes. */
#include "agent/cmd/command.h"
#include "agent/os/proc.h"
#include "agent/record/attach.h"
#include "agent/record/launch.h"
#include "agent/sink/top/screen.h"
#include "agent/sink/top/top_sink.h"
#include "agent/source/offcpu/offcpu_source.h"
#include "collapse/base/alloc.h"
#include "collapse/base/text.h"
#include "preload/wire/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char usage[] =
    "Usage: luasamp top [OPTIONS] -p PID\n"
    "       luasamp top [OPTIONS] -- COMMAND...\n\n"
    "A live table of functions by self and total share. When stdout is not a terminal, prints\n"
    "each period as plain text.\n\n"
    "Options:\n"
    "      --every SECONDS   the refresh period (default 1)\n"
    "  -l, --limit N         functions in a plain table (default 15)\n"
    "and the sampling options of `luasamp record`, such as -F, -t, --mode and --engine.\n\n"
    "Keys:\n"
    "  s, t      sort functions by self or by total share\n"
    "  h, v, f   list threads, skynet services or all functions\n"
    "  Enter     the functions of the chosen thread or service; Esc goes back\n"
    "  a         all samples so far, or only the last ten periods\n"
    "  p, r      pause the display; forget the samples so far\n"
    "  q         quit; a command that top started gets SIGTERM\n";

static struct session *session;
static struct buffer held_messages;

static void say(const char *text)
{
    if (!live_note(text)) {
        command_say("%s", text);
        return;
    }
    buffer_append(&held_messages, text, strlen(text) + 1);
}

static bool show(struct error *error)
{
    bool is_done = session_run(session, error);
    for (size_t at = 0; at < held_messages.size; at += strlen(held_messages.bytes + at) + 1)
        command_say("%s", held_messages.bytes + at);
    return is_done;
}

/* The command must not share the terminal with the table: it writes to `held` instead. */
static pid_t prepare_apart(char **command, FILE *held, struct error *error)
{
    int kept[] = {-1, -1, -1}, nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    for (int fd = 0; held && fd <= STDERR_FILENO; fd++)
        if (isatty(fd) && (kept[fd] = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) >= 0)
            dup2(fd == STDIN_FILENO ? nothing : fileno(held), fd);
    pid_t pid = launch_prepare(command, error);
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (kept[fd] >= 0) {
            dup2(kept[fd], fd);
            close(kept[fd]);
        }
    }
    close(nothing);
    return pid;
}

static void replay(FILE *held)
{
    char piece[BUFSIZ];
    off_t at = 0;
    for (ssize_t size; (size = pread(fileno(held), piece, sizeof piece, at)) > 0; at += size)
        fwrite(piece, 1, (size_t)size, stdout);
    fclose(held);
}

static int top_command(const struct options *options, const char *title, uint64_t period_ns)
{
    struct error error;
    FILE *held = NULL;
    if (screen_is_possible()) {
        if (!(held = tmpfile())) {
            command_say("cannot make a file in /tmp for the command's output: %s", strerror(errno));
            return EXIT_FAILURE;
        }
        fcntl(fileno(held), F_SETFD, FD_CLOEXEC);
    }
    pid_t pid = prepare_apart(options->command, held, &error);
    signal(SIGPIPE, SIG_IGN);
    session = pid < 0 ? NULL : session_new(options, pid, false, say, &error);
    if (session)
        live_add(session, title, period_ns);
    bool is_done = session && launch_start(session, &error) && show(&error);
    if (!is_done)
        command_fail(EXIT_FAILURE, &error);
    if (session)
        session_free(session);
    if (live_was_quit())
        kill(pid, SIGTERM);
    int status = pid < 0 ? EXIT_FAILURE : launch_wait();
    if (held)
        replay(held);
    return live_was_quit() ? EXIT_SUCCESS : status || is_done ? status : EXIT_FAILURE;
}

static void detach(int number)
{
    (void)number;
    session_stop(session);
}

static void on_ending_signals(void (*handler)(int))
{
    static const int ending[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    for (size_t i = 0; i < sizeof ending / sizeof *ending; i++)
        signal(ending[i], handler);
}

static int top_process(const struct options *options, const char *title, uint64_t period_ns)
{
    struct error error;
    if (!(session = session_new(options, options->pid, false, say, &error)))
        return command_fail(EXIT_FAILURE, &error);
    signal(SIGPIPE, SIG_IGN);
    on_ending_signals(detach);
    live_add(session, title, period_ns);
    bool is_done = offcpu_start(session, &error) && attach_start(session, &error) && show(&error);
    on_ending_signals(SIG_IGN);
    session_free(session);
    return is_done ? EXIT_SUCCESS : command_fail(EXIT_FAILURE, &error);
}

/* The caller frees it. */
static char *title_of(const struct options *options)
{
    struct buffer title = {0};
    char *words = options->pid ? proc_command_line(options->pid) : NULL;
    char *start = words ? alloc_format("luasamp top, process %d: %s", options->pid, words)
                        : alloc_string("luasamp top:");
    buffer_append_text(&title, start);
    for (char **word = options->command; word && *word; word++) {
        buffer_append_text(&title, " ");
        buffer_append_text(&title, *word);
    }
    char *printable = text_printable(title.bytes, title.size);
    free(title.bytes);
    free(start);
    free(words);
    return printable;
}

static int run(int argc, char **argv)
{
    struct options options;
    struct error error;
    bool help;
    options_default(&options);
    if (!options_parse(&options, argc, argv, &help, say, &error))
        return command_fail(EXIT_USAGE, &error);
    if (help) {
        fputs(usage, stdout);
        return EXIT_SUCCESS;
    }
    bool asks_for_output = options.output || options.format || options.push;
    if (asks_for_output || (!options.pid && !options.command)) {
        command_say(asks_for_output ? "top writes no file and pushes nothing; `luasamp record` does"
                                    : "name a command after --, or a process with -p PID");
        return EXIT_USAGE;
    }
    uint64_t period_ns = options.every_ns ? options.every_ns : SECOND;
    options.every_ns = 0;
    char *title = title_of(&options);
    int status = (options.command ? top_command : top_process)(&options, title, period_ns);
    free(title);
    return status;
}

COMMAND(top_command_entry, .name = "top", .summary = "show the hottest functions, live",
        .order = 20, .run = run);
