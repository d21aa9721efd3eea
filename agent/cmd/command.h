/* Subcommands. Each is one file that declares itself with COMMAND. main finds it by name, parses
 * its options, and answers --help and bad usage for it. */
#pragma once

#include "agent/options/options.h"

enum {
    EXIT_USAGE = 2
};

#define COMMAND_NO_TARGET "name a command after --, or a process with -p PID"

struct command {
    const char *name;
    const char *summary;  /* for `luasamp --help`; NULL hides the command */
    int order;            /* its place in that list */
    struct syntax syntax; /* without a taker, its arguments are not read */

    /* For --help and the man page. Each line ends with a newline. The last two are optional. */
    const char *usage, *description, *notes, *examples;

    /* Optional. Replaces every complaint about the arguments; the last of them follows it. */
    const char *complaint;
    /* Optional. Finds bad usage that no option shows alone. */
    bool (*check)(const struct options *options, struct error *error);
    /* Returns the exit status. */
    int (*execute)(const struct options *options);
};

#define COMMAND(identifier, ...)                                                                   \
    static const struct command identifier = {__VA_ARGS__};                                        \
    static const struct command *const identifier##_entry                                          \
        __attribute__((used, section("luasamp_commands"))) = &identifier

/* Each command in its order, and then NULL. */
const struct command *command_at(size_t index);

/* Prints "luasamp: TEXT" on stderr and returns `status`. */
int command_fail(int status, const struct error *error);

/* Prints "luasamp: ..." on stderr. */
void command_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The same, as a callback. */
void command_note(const char *text);
