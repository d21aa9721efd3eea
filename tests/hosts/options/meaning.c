/* Says what luasamp's parser makes of each line of stdin: a command and its words, between tabs.
 * The sidecar's words are variables. The answer is a line of NAME=VALUE, between tabs. */
#include "agent/options/options.h"

#include <stdlib.h>
#include <string.h>

#define NUMBER(name, value) printf(#name "=%lld\t", (long long)(value))
#define TEXT(name, value) printf(#name "=%s\t", (value) ? (value) : "(none)")

enum {
    MAX_WORDS = 64
};

static const struct {
    const char *name;
    struct syntax syntax;
} commands[] = {
    {"record", {FOR_RECORD, OPERANDS_COMMAND}}, {"inject", {FOR_RECORD, OPERANDS_PID}},
    {"top", {FOR_TOP, OPERANDS_COMMAND}},       {"latency", {FOR_LATENCY, OPERANDS_COMMAND}},
    {"dump", {FOR_DUMP, OPERANDS_PID}},         {"doctor", {FOR_DOCTOR, OPERANDS_PID}},
    {"report", {FOR_REPORT, OPERANDS_FILES}},   {"diff", {FOR_DIFF, OPERANDS_FILES}},
};

static void note(const char *text)
{
    TEXT(note, text);
}

static void print_numbers(const struct options *options)
{
    NUMBER(pid, options->pid);
    NUMBER(tid, options->tid);
    NUMBER(cpu, options->cpu);
    NUMBER(frequency, options->settings.frequency);
    NUMBER(depth, options->settings.max_depth);
    NUMBER(lines, options->settings.lines);
    NUMBER(frame_pointer, options->settings.frame_pointer);
    NUMBER(children, options->settings.children);
    NUMBER(all_children, options->all_children);
    NUMBER(jit_exact, options->settings.jit_exact);
    NUMBER(signal, options->settings.signal);
    NUMBER(limit, options->limit);
    NUMBER(duration_ns, options->duration_ns);
    NUMBER(every_ns, options->every_ns);
    NUMBER(max, options->max_samples);
    NUMBER(min_us, options->min_us);
    NUMBER(kernel, options->kernel);
    NUMBER(user, options->user);
    NUMBER(delimited, options->delimited);
    NUMBER(distribution, options->distribution);
    NUMBER(quiet, options->quiet);
    NUMBER(verbose, options->verbose);
    NUMBER(help, options->help);
    NUMBER(coroutines, options->coroutines);
    NUMBER(json, options->json);
    NUMBER(top, options->has_top ? (long long)options->text.top : -1);
    NUMBER(by_total, options->text.by_total);
    NUMBER(unnamed, options->text.unnamed);
    NUMBER(source, options->source);
    NUMBER(skips_malformed, options->skips_malformed);
    NUMBER(patterns, options->filter.count);
}

static void print_texts(const struct options *options)
{
    static const char *const frames[] = {[FRAMES_MIXED] = "mixed",
                                         [FRAMES_ALL] = "all",
                                         [FRAMES_SCRIPT] = "script",
                                         [FRAMES_NATIVE] = "native"};
    static const char *const engines[] = {
        [ENGINE_AUTO] = "auto", [ENGINE_SIGNAL] = "signal", [ENGINE_PTRACE] = "ptrace"};
    TEXT(frames, frames[options->settings.frames]);
    TEXT(engine, engines[options->engine]);
    TEXT(mode, options->mode->name);
    TEXT(files_hold, options->mode_name);
    TEXT(output, options->output);
    TEXT(format, options->format ? options->format->extensions[0] : NULL);
    TEXT(push, options->push);
    TEXT(source_root, options->source_root);
    for (size_t i = 0; i < options->label_count; i++)
        printf("label=%s\t", options->labels[i]);
    for (size_t i = 0; i < options->by.count; i++)
        printf("by=%s\t", options->by.keys[i]);
    for (size_t i = 0; i < options->where.count; i++)
        printf("where=%s=%s\t", options->where.conditions[i].key,
               options->where.conditions[i].value);
    for (int i = 0; i < options->file_count; i++)
        printf("file=%s\t", options->files[i]);
    for (char **word = options->command; word && *word; word++)
        printf("command=%s\t", *word);
}

static bool parse(struct options *options, int count, char **words, struct error *error)
{
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
        if (strcmp(commands[i].name, words[0]) == 0)
            return options_from_arguments(options, commands[i].syntax, count, words, note, error);
    for (int i = 1; i < count; i++)
        putenv(words[i]);
    bool is_good = options_from_environment(options, error);
    clearenv();
    return is_good;
}

int main(void)
{
    char line[BUFSIZ];
    while (fgets(line, sizeof line, stdin)) {
        char *rest = line, *words[MAX_WORDS] = {line};
        int count = 0;
        line[strcspn(line, "\n")] = '\0';
        while (rest && count < MAX_WORDS - 1)
            words[count++] = strsep(&rest, "\t");
        struct options options;
        struct error error;
        options_default(&options);
        if (parse(&options, count, words, &error)) {
            print_numbers(&options);
            print_texts(&options);
        } else {
            printf("error=%s", error.text);
        }
        putchar('\n');
    }
    return fflush(stdout) != 0;
}
