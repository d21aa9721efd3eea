#include "agent/cmd/help.h"

#include "collapse/base/alloc.h"
#include "collapse/base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    SPELLING_WIDTH = 25
};

void help_print_commands(FILE *out)
{
    fputs("luasamp, a sampling profiler for script and native code\n\n"
          "Usage: luasamp COMMAND [OPTIONS]\n\nCommands:\n",
          out);
    const struct command *command;
    for (size_t i = 0; (command = command_at(i)); i++)
        if (command->summary)
            fprintf(out, "  %-9s %s\n", command->name, command->summary);
    fputs("\nExamples:\n"
          "  luasamp record -- lua5.4 job.lua\n"
          "  LD_PRELOAD=libluasamp.so skynet config\n\n"
          "`luasamp COMMAND --help` lists a command's options.\n",
          out);
}

bool help_lists(const struct option_row *row, unsigned taker)
{
    return row->help && row->takers & ~row->unlisted & ~row->refused & taker;
}

char *help_expand(const struct option_row *row, const char *text)
{
    const char *mark = strchr(text, '{');
    if (!mark)
        return alloc_string(text);
    char *words = text_starts_with(mark, "{modes}") ? mode_list(true)
                                                    : option_join_words(&row->value, ", ", " or ");
    char *whole = alloc_format("%.*s%s%s", (int)(mark - text), text, words, strchr(mark, '}') + 1);
    free(words);
    return whole;
}

char *help_of(const struct option_row *row, unsigned taker)
{
    if (!help_lists(row, taker))
        return alloc_string("");
    for (size_t i = 0; i < sizeof row->other_help / sizeof *row->other_help; i++)
        if (row->other_help[i].takers & taker)
            return help_expand(row, row->other_help[i].text);
    return help_expand(row, row->help);
}

static void print_lines(const char *before_first, const char *before_others, const char *text)
{
    for (const char *line = text, *end; line && (end = strchr(line, '\n')); line = end + 1)
        printf("%s%.*s\n", line == text ? before_first : before_others, (int)(end - line), line);
}

void help_print(const struct command *command)
{
    print_lines("Usage: ", "       ", command->usage);
    printf("\n%s\nOptions:\n", command->description);
    for (const struct option_row *row = option_rows; row->takers; row++) {
        if (!help_lists(row, command->syntax.taker))
            continue;
        char letter[] = {'-', row->letter, ',', '\0'}, spelling[64];
        snprintf(spelling, sizeof spelling, "%3s --%s %s", row->letter ? letter : "", row->name,
                 row->argument ? row->argument : "");
        char *help = help_of(row, command->syntax.taker);
        printf("  %-*s %s\n", SPELLING_WIDTH, spelling, help);
        free(help);
    }
    print_lines("\n", "", command->notes);
    print_lines("\nExamples:\n  ", "  ", command->examples);
}
