/* luasamp dump: every thread's stack, now. */
#include "agent/snapshot/dump.h"

#include "agent/cmd/command.h"
#include "agent/options/options.h"
#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "collapse/write/output.h"

#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "Usage: luasamp dump [OPTIONS] PID\n\n"
    "Prints every thread's stack, leaf first, with current lines. Nothing is loaded into the\n"
    "process, so this is safe even when it is deadlocked.\n\n"
    "Options:\n"
    "      --coroutines     add suspended coroutines, grouped by equal stack\n"
    "      --json           JSON instead of text\n"
    "      --frames K       mixed (default), all, script or native\n"
    "  -D, --max-depth N    deeper stacks keep root and leaf (default 256)\n"
    "      --framepointer   follow frame pointers instead of unwind tables\n"
    "  -h, --help           this text\n";

struct request {
    struct options options;
    bool coroutines, json, help;
};

/* How many words an option that is shared with `record` takes; 0 if it is none. */
static int shared_words(const char *word)
{
    static const char *const valued[] = {"--frames", "--max-depth", "-D", "--pid", "-p"};
    for (size_t i = 0; i < sizeof valued / sizeof *valued; i++) {
        size_t size = strlen(valued[i]);
        if (!strncmp(word, valued[i], size) && (!word[size] || word[size] == '=' || size == 2))
            return word[size] ? 1 : 2;
    }
    return !strcmp(word, "--framepointer") || !strcmp(word, "--libunwind");
}

static void say(const char *text)
{
    command_say("%s", text);
}

/* `words` has room for twice the arguments. */
static bool parse(struct request *request, int argc, char **argv, char **words, struct error *error)
{
    int count = 0, pids = 0;
    words[count++] = argv[0];
    for (int i = 1; i < argc; i++) {
        char *word = argv[i];
        if ((request->help = !strcmp(word, "-h") || !strcmp(word, "--help")))
            return true;
        if (!strcmp(word, "--coroutines")) {
            request->coroutines = true;
        } else if (!strcmp(word, "--json")) {
            request->json = true;
        } else if (word[0] != '-') {
            words[count++] = "-p";
            words[count++] = word;
            pids++;
        } else if (!shared_words(word)) {
            return error_set(error, "unknown option %s", word);
        } else {
            pids += word[1] == 'p' || word[2] == 'p';
            words[count++] = word;
            if (shared_words(word) == 2 && i + 1 < argc)
                words[count++] = argv[++i];
        }
    }
    if (pids != 1)
        return error_set(error, "give the id of one process");
    options_default(&request->options);
    return options_parse(&request->options, count, words, &request->help, say, error);
}

static void warn_once(void *said, const char *text)
{
    bool is_new;
    table_add(said, text, strlen(text), &is_new);
    if (is_new)
        say(text);
}

static bool has_stack(const struct snapshot *snapshot, pid_t pid, struct error *error)
{
    for (size_t i = 0; i < snapshot->thread_count; i++)
        if (snapshot->threads[i].stack)
            return true;
    if (snapshot->thread_count)
        return error_set(error, "no stack: %s", snapshot->threads[0].problem);
    return error_set(error, "process %d ended before it was read", pid);
}

static bool dump(const struct request *request, struct process *process, struct error *error)
{
    struct snapshot snapshot = {0};
    struct output output;
    if (process_update(process))
        snapshot_threads(&snapshot, process);
    bool is_done = has_stack(&snapshot, process->pid, error);
    if (is_done && request->coroutines) {
        snapshot_coroutines(&snapshot, process);
        if (!snapshot.has_coroutines)
            say("--coroutines: the process runs no Lua or Go whose coroutines can be listed");
    }
    if (is_done && (is_done = output_open(&output, "-", error))) {
        (request->json ? dump_json : dump_text)(&snapshot, process, output.file);
        is_done = output_close(&output, error);
    }
    snapshot_free(&snapshot);
    return is_done;
}

static int run(int argc, char **argv)
{
    struct request request = {0};
    struct error error;
    char **words = alloc_zeroed(2 * (size_t)argc + 1, sizeof *words);
    bool is_parsed = parse(&request, argc, argv, words, &error);
    free(words);
    if (!is_parsed) {
        command_say("%s; see `luasamp dump --help`", error.text);
        return EXIT_USAGE;
    }
    if (request.help) {
        fputs(usage, stdout);
        return EXIT_SUCCESS;
    }
    request.options.settings.lines = true;
    struct observer observer = {.resolver = resolver_new(),
                                .settings = &request.options.settings,
                                .warn = warn_once,
                                .context = table_new(0)};
    struct process *process = process_open(request.options.pid, &observer, &error);
    bool is_done = process && dump(&request, process, &error);
    process_close(process);
    resolver_free(observer.resolver);
    table_free(observer.context);
    return is_done ? EXIT_SUCCESS : command_fail(EXIT_FAILURE, &error);
}

COMMAND(dump_command, .name = "dump", .summary = "print every thread's stack, now", .order = 30,
        .run = run);
