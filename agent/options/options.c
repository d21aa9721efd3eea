#include "agent/options/option_table.h"

#include "collapse/base/alloc.h"
#include "collapse/base/buffer.h"
#include "preload/wire/clock.h"

#include <ctype.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_PUSH_PERIOD (10 * SECOND)

enum {
    MAX_ROWS = 64,
    FIRST_ROW = 256, /* getopt's value for option_rows[0] */
    HELP_COLUMN = 24,
};

void options_default(struct options *options)
{
    *options = (struct options){
        .settings = {.frequency = 99, .max_depth = 256, .children = true},
        .cpu = -1,
        .user = true,
        .min_us = 4,
    };
}

static bool reconcile(struct options *options, struct error *error)
{
    if (options->pid && options->command)
        return error_set(error, "give either -p PID or a command, not both");
    if (options->pid && options->settings.signal == SIGPROF)
        return error_set(error, "--signal PROF could kill a process that is attached to, since its "
                                "handlers cannot all be watched; leave the option out");
    if (options->distribution && options->mode == MODE_CPU)
        options->mode = MODE_OFFCPU;
    if (options->label_count && !options->push)
        return error_set(error, "--label goes with --push URL");
    if (options->push && !options->every_ns)
        options->every_ns = DEFAULT_PUSH_PERIOD;
    return true;
}

static bool apply(const struct option_row *row, const char *spelling, const char *value,
                  struct options *options, struct error *error)
{
    struct error cause;
    return row->set(options, value, &cause) || error_set(error, "%s %s", spelling, cause.text);
}

struct syntax {
    char letters[3 * MAX_ROWS];
    struct option words[MAX_ROWS];
};

static void describe(struct syntax *syntax)
{
    *syntax = (struct syntax){.letters = "+:h", .words = {{"help", no_argument, NULL, 'h'}}};
    size_t letters = strlen(syntax->letters), words = 1;
    for (size_t i = 0; i < option_row_count; i++) {
        const struct option_row *row = &option_rows[i];
        if (row->letter)
            syntax->letters[letters++] = row->letter;
        if (row->letter && row->argument)
            syntax->letters[letters++] = ':';
        if (row->name)
            syntax->words[words++] =
                (struct option){row->name, row->argument != NULL, NULL, FIRST_ROW + (int)i};
    }
}

static bool take_option(struct options *options, int found, void (*note)(const char *text),
                        struct error *error)
{
    const struct option_row *row = option_rows;
    char spelling[64];
    if (found >= FIRST_ROW) {
        row += found - FIRST_ROW;
        snprintf(spelling, sizeof spelling, "--%s", row->name);
    } else {
        while (row->letter != found)
            row++;
        snprintf(spelling, sizeof spelling, "-%c", row->letter);
    }
    if (row->set)
        return apply(row, spelling, optarg, options, error);
    char *text = alloc_format("%s has no effect in luasamp", spelling);
    note(text);
    free(text);
    return true;
}

static bool refuse(int found, const char *word, struct error *error)
{
    char letter[] = {'-', (char)optopt, '\0'};
    const char *spelling = optopt && optopt < FIRST_ROW ? letter : word;
    if (found == ':')
        return error_set(error, "%s needs a value", spelling);
    if (optopt >= FIRST_ROW)
        return error_set(error, "%s takes no value", spelling);
    return error_set(error, "unknown option '%s'; --help lists the options", spelling);
}

bool options_parse(struct options *options, int argc, char **argv, bool *help,
                   void (*note)(const char *text), struct error *error)
{
    struct syntax syntax;
    describe(&syntax);
    *help = false;
    for (optind = 0; !*help;) {
        int found = getopt_long(argc, argv, syntax.letters, syntax.words, NULL);
        if (found == '?' || found == ':')
            return refuse(found, argv[optind - 1], error);
        if (found == -1 && optind < argc && options->needs_pid && !options->pid) {
            optarg = argv[optind++];
            found = 'p';
        }
        if (found == -1 && (optind == argc || !options->pid || !isdigit((uint8_t)*argv[optind])))
            break;
        struct error cause;
        *help = found == 'h';
        if (found == -1 && !option_set_duration(options, argv[optind++], &cause))
            return error_set(error, "the duration %s", cause.text);
        if (found != -1 && !*help && !take_option(options, found, note, error))
            return false;
    }
    options->command = optind < argc && !*help ? argv + optind : NULL;
    return reconcile(options, error);
}

static bool is_among(const char *value, const char *const words[4])
{
    for (size_t i = 0; i < 4; i++)
        if (strcasecmp(value, words[i]) == 0)
            return true;
    return false;
}

static bool take_variable(const struct option_row *row, const char *variable, char *value,
                          struct options *options, struct error *error)
{
    static const char *const yes[] = {"1", "yes", "true", "on"}, *const no[] = {"0", "no", "false",
                                                                                "off"};
    if (strcmp(row->name, "label") == 0) {
        for (char *rest = value, *label; (label = strsep(&rest, ","));)
            if (!apply(row, variable, label, options, error))
                return false;
        return true;
    }
    if (row->argument || is_among(value, yes))
        return apply(row, variable, value, options, error);
    if (!is_among(value, no))
        return error_set(error, "%s needs 1 or 0, not '%s'", variable, value);
    if (strcmp(row->name, "children") == 0)
        options->settings.children = false;
    return true;
}

bool options_from_environment(struct options *options, struct error *error)
{
    for (const struct option_row *row = option_rows; row < option_rows + option_row_count; row++) {
        if (!row->name || !row->set)
            continue;
        char variable[64];
        snprintf(variable, sizeof variable, "LUASAMP_%s", row->name);
        for (char *at = variable; *at; at++)
            *at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
        char *value = getenv(variable);
        if (value && *value && !take_variable(row, variable, value, options, error))
            return false;
    }
    return reconcile(options, error);
}

char *options_help(void)
{
    struct buffer help = {0};
    for (const struct option_row *row = option_rows; row < option_rows + option_row_count; row++) {
        if (!row->help)
            continue;
        char letter[] = {'-', row->letter, ',', '\0'}, spelling[64];
        snprintf(spelling, sizeof spelling, "%3s --%s %s", row->letter ? letter : "", row->name,
                 row->argument ? row->argument : "");
        char *line = alloc_format("  %-*s %s\n", HELP_COLUMN + 1, spelling, row->help);
        buffer_append_text(&help, line);
        free(line);
    }
    return help.bytes;
}
