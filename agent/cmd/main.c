/* The luasamp program: picks the subcommand, and reads its arguments. */
#include "agent/cmd/help.h"
#include "preload/wire/executable.h"

#include <malloc.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const struct command *__start_luasamp_commands[], *__stop_luasamp_commands[];

/* A preloaded libluasamp.so that finds this symbol stays idle: luasamp never profiles itself. */
__attribute__((visibility("default"))) const char luasamp_is_agent = 1;

void command_say(const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "luasamp: %s\n", text);
}

void command_note(const char *text)
{
    command_say("%s", text);
}

int command_fail(int status, const struct error *error)
{
    command_say("%s", error->text);
    return status;
}

static int by_order(const void *left, const void *right)
{
    return (*(const struct command *const *)left)->order -
           (*(const struct command *const *)right)->order;
}

const struct command *command_at(size_t index)
{
    size_t count = (size_t)(__stop_luasamp_commands - __start_luasamp_commands);
    qsort(__start_luasamp_commands, count, sizeof(void *), by_order);
    return index < count ? __start_luasamp_commands[index] : NULL;
}

static const struct command *find_command(const char *name)
{
    for (const struct command **at = __start_luasamp_commands; at < __stop_luasamp_commands; at++)
        if (strcmp((*at)->name, name) == 0)
            return *at;
    return NULL;
}

static int complain(const struct command *command, const struct error *error, const char *last)
{
    if (command->complaint)
        command_say("%s, not '%s'", command->complaint, last);
    else if (command->syntax.taker & FOR_SESSIONS)
        command_note(error->text);
    else
        command_say("%s; see `luasamp %s --help`", error->text, command->name);
    return EXIT_USAGE;
}

/* argv[0] is the command's name. */
static int run(const struct command *command, int argc, char **argv)
{
    static struct options options;
    struct error error;
    options_default(&options);
    if (command->syntax.taker &&
        !options_from_arguments(&options, command->syntax, argc, argv, command_note, &error))
        return complain(command, &error, argv[argc - 1]);
    if (options.help) {
        help_print(command);
        return EXIT_SUCCESS;
    }
    if (command->check && !command->check(&options, &error))
        return complain(command, &error, argv[argc - 1]);
    return command->execute(&options);
}

static void carry_on(int number)
{
    (void)number;
}

/* A write past ulimit -f should fail with an error. Unlike SIG_IGN, no command inherits a handler.
 */
static void survive_file_limit(void)
{
    if (signal(SIGXFSZ, carry_on) == SIG_IGN)
        signal(SIGXFSZ, SIG_IGN);
}

int main(int argc, char **argv)
{
    /* Left to itself, malloc soon takes large blocks from the heap, where they stay resident. */
    mallopt(M_MMAP_THRESHOLD, 128 * 1024);
    survive_file_limit();
    executable_note_loader();

    /* Installed as luasamp-NAME, the program is that command. */
    const char *program = argc > 0 ? basename(argv[0]) : "";
    const char prefix[] = "luasamp-";
    const struct command *command = NULL;
    if (strncmp(program, prefix, strlen(prefix)) == 0)
        command = find_command(program + strlen(prefix));
    if (command)
        return run(command, argc, argv);

    if (argc < 2) {
        help_print_commands(stderr);
        return EXIT_USAGE;
    }
    if (!strcmp(argv[1], "-h") || !strcmp(argv[1], "--help") || !strcmp(argv[1], "help")) {
        help_print_commands(stdout);
        return EXIT_SUCCESS;
    }
    if (!strcmp(argv[1], "--version")) {
        puts("luasamp " LUASAMP_VERSION);
        return EXIT_SUCCESS;
    }
    command = find_command(argv[1]);
    if (!command) {
        command_say("unknown command '%s'; `luasamp --help` lists them", argv[1]);
        return EXIT_USAGE;
    }
    return run(command, argc - 1, argv + 1);
}
