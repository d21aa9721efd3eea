/* luasamp top: a live table of where the time goes. */
#include "agent/cmd/command.h"
#include "agent/record/record.h"
#include "agent/sink/sinks.h"
#include "agent/sink/top/screen.h"

#include <errno.h>
#include <fcntl.h>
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

static void say(const char *text)
{
    command_say("%s", text);
}

static void replay(FILE *held)
{
    char piece[BUFSIZ];
    off_t at = 0;
    for (ssize_t size; (size = pread(fileno(held), piece, sizeof piece, at)) > 0; at += size)
        fwrite(piece, 1, (size_t)size, stdout);
    fclose(held);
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
    /* The command must not share the terminal with the table. */
    FILE *held = NULL;
    if (options.command && screen_is_possible()) {
        if (!(held = tmpfile())) {
            command_say("cannot make a file in /tmp for the command's output: %s", strerror(errno));
            return EXIT_FAILURE;
        }
        fcntl(fileno(held), F_SETFD, FD_CLOEXEC);
    }
    int status = record_run(&(struct recording){&options,
                                                {top_sink_add, histogram_sink_add},
                                                say,
                                                .keeps_terminal = true,
                                                .held_output = held});
    if (held)
        replay(held);
    return status;
}

COMMAND(top_command_entry, .name = "top", .summary = "show the hottest functions, live",
        .order = 20, .run = run);
