/* `luasamp generate`: for the build, fills in the templates of the man page and the completions.
 * It copies stdin to stdout, and replaces each line such as @OPTIONS@. */
#include "agent/cmd/help.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* As mdoc text, in which each sentence begins a line. */
static void print_text(const char *text, size_t size, bool is_prose)
{
    for (const char *at = text; at < text + size; at++) {
        bool is_first = at == text || at[-1] == '\n';
        if (is_first && (*at == '.' || *at == '\''))
            fputs("\\&", stdout);
        if (*at == '-' || *at == '\\')
            fputs(*at == '-' ? "\\-" : "\\e", stdout);
        else if (is_prose && *at == ' ' && !is_first && at[-1] == '.' && isupper((uint8_t)at[1]))
            putchar('\n');
        else
            putchar(*at == '`' ? '"' : *at);
    }
}

static void print_literal(const char *text)
{
    if (!text)
        return;
    puts(".Bd -literal -offset 2n");
    print_text(text, strlen(text), false);
    puts(".Ed");
}

static void print_synopsis(const struct command *command)
{
    for (const char *line = command->usage; *line; line = strchr(line, '\n') + 1) {
        int name_size = (int)strcspn(line, " ");
        printf(".Nm %.*s\n", name_size, line);
        print_text(line + name_size + 1, strcspn(line + name_size, "\n"), false);
    }
}

static void print_command(const struct command *command)
{
    printf(".It Cm %s\n", command->name);
    print_text(command->description, strlen(command->description), true);
    print_literal(command->notes);
    print_literal(command->examples);
}

static void print_option(const struct option_row *row)
{
    const struct command *command;
    const char *before = ".Pq ";
    fputs(".It ", stdout);
    if (row->letter)
        printf("Fl %c , ", row->letter);
    printf("Fl -%s%s%s\n", row->name, row->argument ? " Ar " : "",
           row->argument ? row->argument : "");
    for (size_t i = 0; (command = command_at(i)); i++) {
        if (command->summary && help_lists(row, command->syntax.taker)) {
            printf("%sCm %s", before, command->name);
            before = " , ";
        }
    }
    char *text = help_expand(row, row->manual);
    putchar('\n');
    print_text(text, strlen(text), true);
    putchar('\n');
    free(text);
}

static void print_variable(const struct option_row *row)
{
    char variable[OPTION_VARIABLE_SIZE];
    option_variable(row, variable);
    if (help_lists(row, FOR_SIDECAR))
        printf(".It Ev %s\n.Fl -%s%s\n", variable, row->name,
               row->separator ? " ,\nas a list with commas" : "");
}

/* docs/completion/luasamp.bash describes these lines. */
static void print_completions(const struct command *command)
{
    static const char *const operands[] = {
        [OPERANDS_COMMAND] = "command", [OPERANDS_PID] = "pid", [OPERANDS_FILES] = "file"};
    printf("%s||||%s||%s\n", command->name, operands[command->syntax.operands],
           command->summary ? command->summary : "");
    for (const struct option_row *row = option_rows; row->takers; row++) {
        if (!(row->takers & command->syntax.taker))
            continue;
        char letter[] = {'-', row->letter, '\0'};
        char *words = option_join_words(&row->value, " ", " ");
        char *help = help_of(row, command->syntax.taker);
        printf("%s|%s|%s%s|%s|%s|%s|%s\n", command->name, row->letter ? letter : "",
               row->name ? "--" : "", row->name ? row->name : "",
               row->argument ? row->argument : "", row->completion ? row->completion : "word",
               words, help);
        free(words);
        free(help);
    }
}

static const struct part {
    const char *line;
    void (*print_command)(const struct command *command);
    void (*print_row)(const struct option_row *row);
    bool has_hidden_commands;
} parts[] = {
    {"@SYNOPSIS@\n", .print_command = print_synopsis},
    {"@COMMANDS@\n", .print_command = print_command},
    {"@OPTIONS@\n", .print_row = print_option},
    {"@VARIABLES@\n", .print_row = print_variable},
    {"@COMPLETIONS@\n", .print_command = print_completions, .has_hidden_commands = true},
};

static void print_line(const char *line)
{
    const struct part *part = parts;
    while (strcmp(part->line, line) != 0) {
        if (++part == parts + sizeof parts / sizeof *parts) {
            fputs(line, stdout);
            return;
        }
    }
    const struct command *command;
    for (size_t i = 0; part->print_command && (command = command_at(i)); i++)
        if (command->summary || (part->has_hidden_commands && command->syntax.taker))
            part->print_command(command);
    for (const struct option_row *row = option_rows; part->print_row && row->takers; row++)
        if (row->help)
            part->print_row(row);
}

static int generate(const struct options *options)
{
    (void)options;
    char line[BUFSIZ];
    while (fgets(line, sizeof line, stdin))
        print_line(line);
    if (fflush(stdout) == 0 && !ferror(stdout) && !ferror(stdin))
        return EXIT_SUCCESS;
    command_say("cannot fill in the template: %m");
    return EXIT_FAILURE;
}

COMMAND(generate_command, .name = "generate", .execute = generate);
