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

static void replay(FILE *held)
{
    char piece[BUFSIZ];
    off_t at = 0;
    for (ssize_t size; (size = pread(fileno(held), piece, sizeof piece, at)) > 0; at += size)
        fwrite(piece, 1, (size_t)size, stdout);
    fclose(held);
}

static bool check(const struct options *options, struct error *error)
{
    if (options->refused)
        return error_set(error, "top writes no file and pushes nothing; `luasamp record` does");
    if (*options->more_modes)
        return error_set(error, "top shows one mode at a time");
    return options->pid || options->command || error_set(error, COMMAND_NO_TARGET);
}

static int top(const struct options *options)
{
    /* The command must not share the terminal with the table. */
    FILE *held = NULL;
    if (options->command && screen_is_possible()) {
        if (!(held = tmpfile())) {
            command_say("cannot make a file in /tmp for the command's output: %s", strerror(errno));
            return EXIT_FAILURE;
        }
        fcntl(fileno(held), F_SETFD, FD_CLOEXEC);
    }
    int status = record_run(&(struct recording){options,
                                                {top_sink_add, histogram_sink_add},
                                                command_note,
                                                .keeps_terminal = true,
                                                .held_output = held});
    if (held)
        replay(held);
    return status;
}

COMMAND(top_command, .name = "top", .summary = "show the hottest functions, live", .order = 20,
        .syntax = {FOR_TOP, OPERANDS_COMMAND},
        .usage = "luasamp top [OPTIONS] -p PID\n"
                 "luasamp top [OPTIONS] -- COMMAND...\n",
        .description = "A live table of functions by self and total share. When stdout is not a\n"
                       "terminal, prints each period as plain text.\n",
        .notes = "Keys:\n"
                 "  s, t      sort functions by self or by total share\n"
                 "  h, v, f   list threads, skynet services or all functions\n"
                 "  m         the size of each service's or process's Lua heap\n"
                 "  Enter     the functions of the chosen thread or service; Esc goes back\n"
                 "  a         all samples so far, or only the last ten periods\n"
                 "  p, r      pause the display; forget the samples so far\n"
                 "  q         quit; a command that top started gets SIGTERM\n",
        .check = check, .execute = top);
