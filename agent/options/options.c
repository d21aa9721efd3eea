#include "agent/options/option_table.h"

#include "collapse/base/alloc.h"
#include "collapse/base/text.h"
#include "preload/wire/clock.h"

#include <ctype.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_PUSH_PERIOD (10 * SECOND)
#define DEFAULT_ALLOC_INTERVAL (512 << 10)

enum {
    MAX_ROWS = 128,
    FIRST_ROW = 256, /* getopt's value for option_rows[0] */
};

struct parser {
    struct options *options;
    struct syntax syntax;
    void (*note)(const char *text);
    struct error *error;
};

void options_default(struct options *options)
{
    *options = (struct options){
        .settings = {.frequency = 99, .max_depth = 256, .children = true},
        .mode = modes,
        .cpu = -1,
        .user = true,
        .min_us = 4,
    };
}

/* By its name, or else by its letter. */
static const struct option_row *find_row(unsigned taker, const char *name, int letter)
{
    for (const struct option_row *row = option_rows; row->takers; row++)
        if (row->takers & taker &&
            (name ? row->name && strcmp(row->name, name) == 0 : row->letter == letter))
            return row;
    return NULL;
}

static bool apply(const struct parser *parser, const struct option_row *row, const char *spelling,
                  const char *text)
{
    if (row->letter == 'p' && parser->options->pid && !(parser->syntax.taker & FOR_SESSIONS))
        return error_set(parser->error, "give the id of one process");
    for (size_t i = 0; i < sizeof row->sets / sizeof *row->sets; i++)
        option_store(parser->options, row->sets[i].field, (uint64_t)row->sets[i].constant);
    struct option_use use = {&row->value, spelling, row->preset ? row->preset : text,
                             parser->syntax.taker, parser->options};
    return !row->value.read || row->value.read(&use, parser->error);
}

static bool has_effect(const struct option_row *row)
{
    return row->value.read || row->sets[0].field.size;
}

static const char *find_refused(const struct options *options, unsigned taker)
{
    struct options plain;
    options_default(&plain);
    for (const struct option_row *row = option_rows; row->takers; row++) {
        struct option_field field = row->value.read ? row->value.field : row->sets[0].field;
        if (row->refused & taker && memcmp((const char *)options + field.offset,
                                           (const char *)&plain + field.offset, field.size) != 0)
            return row->name;
    }
    return NULL;
}

unsigned options_counts(const struct options *options)
{
    unsigned counts = options->mode->counts;
    for (const struct profile_mode *const *mode = options->more_modes; *mode; mode++)
        counts |= (*mode)->counts;
    return counts;
}

static bool reconcile_memory(struct options *options, unsigned taker, struct error *error)
{
    struct settings *settings = &options->settings;
    unsigned counts = options_counts(options);
    settings->heap_sizes = counts & MODE_COUNTS_ALLOCATIONS || taker == FOR_TOP;
    if (!(counts & MODE_COUNTS_ALLOCATIONS))
        return (!settings->malloc && !options->alloc_interval) || options->refused ||
               error_set(error, "--malloc and --alloc-interval go with --mode alloc or live");
    if (options->engine == ENGINE_PTRACE)
        return error_set(error, "allocations cannot be sampled with --engine ptrace; `luasamp heap "
                                "PID` reads a process from outside");
    options->engine = ENGINE_SIGNAL;
    if (!options->alloc_interval)
        options->alloc_interval = DEFAULT_ALLOC_INTERVAL;
    settings->alloc_interval = options->alloc_interval;
    settings->tracks_live = (counts & MODE_COUNTS_RELEASES) != 0;
    /* Or else an inlined function's allocations go to its caller. A running VM is past helping. */
    settings->jit_exact |= !options->pid;
    return true;
}

/* A suspended coroutine is on no thread and no CPU, and has no native frames. */
static bool reconcile_await(struct options *options, struct error *error)
{
    if (!(options->mode->counts & MODE_COUNTS_SUSPENDED))
        return true;
    options->settings.lists_coroutines = true;
    const char *misfit = options->tid                                ? "--tid"
                         : options->cpu >= 0                         ? "--cpu"
                         : options->kernel                           ? "--kernel"
                         : options->distribution                     ? "--distr"
                         : options->settings.frames == FRAMES_NATIVE ? "--frames native"
                                                                     : NULL;
    return !misfit || options->refused ||
           error_set(error,
                     "%s does not go with --mode await: a suspended coroutine is on no "
                     "thread, and has only script frames",
                     misfit);
}

static bool reconcile(const struct parser *parser)
{
    struct options *options = parser->options;
    struct error *error = parser->error;
    options->refused = find_refused(options, parser->syntax.taker);
    if (options->pid && options->command)
        return error_set(error, "give either -p PID or a command, not both");
    if (options->pid && options->settings.signal == SIGPROF)
        return error_set(error, "--signal PROF could kill a process that is attached to, since its "
                                "handlers cannot all be watched; leave the option out");
    if (options->label_count && !options->push)
        return error_set(error, "--label goes with --push URL");
    if (options->distribution && options->mode->unit == UNIT_BYTES)
        return error_set(error, "--distr goes with --mode offcpu or wall");
    if (!reconcile_memory(options, parser->syntax.taker, error) || !reconcile_await(options, error))
        return false;
    if (options->distribution && !(options->mode->counts & MODE_COUNTS_WAITS))
        options->mode = mode_counting(MODE_COUNTS_WAITS);
    if (options->filter.hides_idle && parser->syntax.taker & FOR_SAMPLING &&
        !(options->mode->counts & MODE_COUNTS_WAITS))
        return error_set(error, "--no-idle goes with --mode offcpu or wall");
    if (options->settings.stall_ms && !(options->mode->counts & MODE_COUNTS_CPU))
        return error_set(error, "--stall needs CPU samples for its stacks: add cpu or wall to "
                                "--mode, in place of offcpu or await");
    if (options->settings.stall_ms && options->engine == ENGINE_PTRACE)
        return error_set(error, "--stall times entries inside the program, which --engine ptrace "
                                "never enters");
    if (options->push && !options->every_ns)
        options->every_ns = DEFAULT_PUSH_PERIOD;
    if ((options->keep.age_ns || options->keep.bytes) &&
        (!options->every_ns || (options->push && !options->output)))
        return error_set(error, "--keep removes the files of old periods, so it goes with %s",
                         options->every_ns ? "-o FILE" : "--every SECONDS");
    if (options->to_stdout && !options->output && parser->syntax.taker & FOR_SAMPLING)
        options->output = "-";
    /* Only now, since a later --service replaces an earlier one. */
    return !options->service || parser->syntax.taker & (FOR_HEAP | FOR_DUMP) ||
           apply(parser, find_row(parser->syntax.taker, "where", 0), "--where",
                 alloc_format(LABEL_SERVICE "=%s", options->service));
}

struct getopt_tables {
    char letters[2 * MAX_ROWS];
    struct option words[MAX_ROWS];
};

static void fill_tables(struct getopt_tables *tables, unsigned taker)
{
    *tables = (struct getopt_tables){.letters = "+:"};
    size_t letters = strlen(tables->letters), words = 0;
    for (const struct option_row *row = option_rows; row->takers; row++) {
        if (!(row->takers & taker))
            continue;
        if (row->letter)
            tables->letters[letters++] = row->letter;
        if (row->letter && row->argument)
            tables->letters[letters++] = ':';
        struct option word = {row->name, row->argument != NULL, NULL,
                              FIRST_ROW + (int)(row - option_rows)};
        for (size_t i = 0; word.name; word.name = row->abbreviations ? row->abbreviations[i++] : 0)
            tables->words[words++] = word;
    }
}

/* `word` is the argument in which getopt found the fault. */
static bool refuse(const struct parser *parser, int found, const char *word)
{
    char letter[] = {'-', (char)optopt, '\0'};
    bool is_letter = optopt && optopt < FIRST_ROW && parser->syntax.taker != FOR_DUMP;
    const char *spelling = is_letter ? letter : word;
    if (found == ':')
        return error_set(parser->error, "%s needs a value", spelling);
    if (!(parser->syntax.taker & FOR_SESSIONS))
        return error_set(parser->error, "unknown option %s", spelling);
    if (optopt >= FIRST_ROW)
        return error_set(parser->error, "%s takes no value", spelling);
    return error_set(parser->error, "unknown option '%s'; --help lists the options", spelling);
}

static bool take_option(const struct parser *parser, int found, const char *text)
{
    unsigned taker = parser->syntax.taker;
    const struct option_row *row =
        found >= FIRST_ROW ? &option_rows[found - FIRST_ROW] : find_row(taker, NULL, found);
    char *spelling = found >= FIRST_ROW || taker & FOR_READING ? alloc_format("--%s", row->name)
                                                               : alloc_format("-%c", found);
    /* ps pads the ids that it prints. */
    if (taker == FOR_DOCTOR && text)
        text += strspn(text, " \t+");
    bool is_good = apply(parser, row, spelling, text);
    if (!has_effect(row)) {
        char *note = alloc_format("%s has no effect in luasamp", spelling);
        parser->note(note);
        free(note);
    }
    free(spelling);
    return is_good;
}

/* Takes words[0], or all of them if they are a command. */
static bool take_operand(const struct parser *parser, char **words)
{
    struct options *options = parser->options;
    unsigned taker = parser->syntax.taker;
    if (parser->syntax.operands == OPERANDS_FILES)
        options->files[options->file_count++] = *words;
    else if (parser->syntax.operands == OPERANDS_PID && !(options->pid && taker & FOR_SAMPLING))
        return take_option(parser, 'p', *words);
    else if (options->pid && isdigit((unsigned char)**words))
        return apply(parser, find_row(taker, "duration", 0), "the duration", *words);
    else
        options->command = words;
    return true;
}

bool options_from_arguments(struct options *options, struct syntax syntax, int argc, char **argv,
                            void (*note)(const char *text), struct error *error)
{
    const struct parser parser = {options, syntax, note, error};
    struct getopt_tables tables;
    fill_tables(&tables, syntax.taker);
    options->files = argv + 1; /* over the words that are done with */
    bool has_options = true, is_good = true;
    for (optind = 0; is_good && optind < argc && !options->command && !options->help;) {
        int place = optind ? optind : 1;
        int found = has_options ? getopt_long(argc, argv, tables.letters, tables.words, NULL) : -1;
        if (found == '?' || found == ':')
            return refuse(&parser, found, argv[place]);
        /* Or else dump would take record's --max for its own --max-depth. */
        if (found >= FIRST_ROW && syntax.taker == FOR_DUMP &&
            !text_starts_with(argv[place] + strlen("--"), option_rows[found - FIRST_ROW].name))
            return error_set(error, "unknown option %s", argv[place]);
        if (found == -1 && optind > place) /* it has passed `--` */
            has_options = false;
        if (found != -1)
            is_good = take_option(&parser, found, optarg);
        else if (optind < argc)
            is_good = take_operand(&parser, argv + optind++);
    }
    return is_good && (options->help || reconcile(&parser));
}

static bool is_among(const char *value, const char *const words[4])
{
    for (size_t i = 0; i < 4; i++)
        if (strcasecmp(value, words[i]) == 0)
            return true;
    return false;
}

static bool take_variable(const struct parser *parser, const struct option_row *row,
                          const char *variable, char *value)
{
    static const char *const yes[] = {"1", "yes", "true", "on"};
    static const char *const no[] = {"0", "no", "false", "off"};
    if (row->argument || is_among(value, yes)) {
        for (char *item; (item = strsep(&value, row->separator ? row->separator : ""));)
            if (!apply(parser, row, variable, item))
                return false;
        return true;
    }
    if (!is_among(value, no))
        return error_set(parser->error, "%s needs 1 or 0, not '%s'", variable, value);
    char *name = alloc_format("no-%s", row->name);
    const struct option_row *opposite = find_row(FOR_SIDECAR, name, 0);
    free(name);
    return !opposite || apply(parser, opposite, variable, NULL);
}

void option_variable(const struct option_row *row, char variable[OPTION_VARIABLE_SIZE])
{
    snprintf(variable, OPTION_VARIABLE_SIZE, "LUASAMP_%s", row->name);
    for (char *at = variable; *at; at++)
        *at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
}

bool options_from_environment(struct options *options, struct error *error)
{
    const struct parser parser = {options, {.taker = FOR_SIDECAR}, NULL, error};
    for (const struct option_row *row = option_rows; row->takers; row++) {
        if (!(row->takers & FOR_SIDECAR) || !row->name)
            continue;
        char variable[OPTION_VARIABLE_SIZE];
        option_variable(row, variable);
        char *value = getenv(variable);
        if (value && *value && !take_variable(&parser, row, variable, value))
            return false;
    }
    return reconcile(&parser);
}
